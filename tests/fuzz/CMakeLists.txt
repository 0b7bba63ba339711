# For example, with a directory for the inputs that it finds first:
#   mkdir found && build/bin/fuzz_socket -max_total_time=60 found tests/fuzz/corpus/fuzz_socket
if(NOT CMAKE_CXX_COMPILER_ID MATCHES Clang)
  message(FATAL_ERROR "SHMWARDEN_FUZZ needs clang; configure with -DCMAKE_CXX_COMPILER=clang++")
endif()

# An instrumented copy, so that the product in the same build does not need libFuzzer's runtime.
get_target_property(schema_sources shmwarden_schema SOURCES)
get_target_property(common_sources shmwarden_common SOURCES)
add_library(shmwarden_schema_fuzzed STATIC ${schema_sources} ${common_sources})
target_include_directories(shmwarden_schema_fuzzed
  PUBLIC $<TARGET_PROPERTY:shmwarden_schema,INCLUDE_DIRECTORIES>)
target_compile_definitions(shmwarden_schema_fuzzed
  PUBLIC $<TARGET_PROPERTY:shmwarden_schema,COMPILE_DEFINITIONS>)
target_compile_options(shmwarden_schema_fuzzed PUBLIC -O1 -fsanitize=fuzzer-no-link)

foreach(name fuzz_job_file fuzz_journal fuzz_socket)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE shmwarden_schema_fuzzed)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_test(NAME ${name}.PassesItsCorpus
           COMMAND ${name} -runs=0 ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name})
  set_tests_properties(${name}.PassesItsCorpus PROPERTIES LABELS fuzz)
endforeach()
