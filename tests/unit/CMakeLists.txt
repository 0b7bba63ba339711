find_package(rapidcheck REQUIRED)

add_executable(shmwarden_unit_tests
  codec_replies_test.cc codec_requests_test.cc core_counts_test.cc core_exec_test.cc
  core_fixture.cc core_hand_offs_test.cc core_lifetimes_test.cc core_quotas_test.cc
  core_recovery_test.cc core_register_test.cc core_spellings_test.cc core_unregister_test.cc core_worker_lines_test.cc
  job_line_test.cc journal_test.cc names_test.cc properties_test.cc remove_directory_test.cc
  remove_file_test.cc remove_sysv_test.cc samples_test.cc scratch.cc store_history_test.cc
  store_test.cc text_test.cc views_test.cc)
# Optimising the tests themselves would take far longer than running them.
target_compile_options(shmwarden_unit_tests PRIVATE -O0)
set_source_files_properties(samples_test.cc PROPERTIES
  COMPILE_DEFINITIONS SHMWARDEN_SAMPLES="${PROJECT_SOURCE_DIR}/tests/samples")
target_link_libraries(shmwarden_unit_tests
  PRIVATE shmwarden_core shmwarden_client shmwarden_store GTest::gtest_main rapidcheck)
gtest_discover_tests(shmwarden_unit_tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
