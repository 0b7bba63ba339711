find_package(rapidcheck REQUIRED)

sources_in(sources .)
add_executable(shmwarden_unit_tests ${sources})
# Optimising the tests themselves would take far longer than running them.
target_compile_options(shmwarden_unit_tests PRIVATE -O0)
target_compile_definitions(shmwarden_unit_tests
  PRIVATE SHMWARDEN_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
target_link_libraries(shmwarden_unit_tests
  PRIVATE shmwarden_daemon shmwarden_usage GTest::gtest_main rapidcheck)
if(NOT CMAKE_CROSSCOMPILING)  # To list its tests, the program has to run.
  gtest_discover_tests(shmwarden_unit_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
endif()
