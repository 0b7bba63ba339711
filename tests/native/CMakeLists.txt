# The public interfaces, against a real tracker.
function(add_native_tests target label)
  add_executable(${target} main.cc ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE shmwarden GTest::gtest)
  target_compile_options(${target} PRIVATE -O0)
  gtest_discover_tests(${target} DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${label} TIMEOUT 120)
endfunction()

add_native_tests(shmwarden_native_tests native api_test.cc arena_test.cc boundary_test.cc
                 ownership_test.cc c_checks.c)
add_native_tests(shmwarden_thread_tests threads threads_test.cc)
set_source_files_properties(c_checks.c PROPERTIES COMPILE_OPTIONS "-pedantic-errors")
