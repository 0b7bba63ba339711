add_library(shmwarden_common STATIC
  base/check.cc base/identity.cc base/text.cc
  sys/fd.cc sys/file_identity.cc sys/file_lock.cc sys/inotify.cc sys/installation.cc sys/process.cc sys/process_scan.cc
  sys/state_dir.cc sys/tree.cc sys/unix_socket.cc)
target_include_directories(shmwarden_common PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(shmwarden_common PUBLIC shmwarden_schema ${CMAKE_DL_LIBS})
add_dependencies(shmwarden_common check_includes)
