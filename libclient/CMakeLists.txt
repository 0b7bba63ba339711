add_library(shmwarden_posix STATIC
  posix/fd.cc posix/identity.cc posix/installation.cc posix/objects.cc posix/process.cc
  posix/state_dir.cc posix/sysv.cc posix/unix_socket.cc)
target_link_libraries(shmwarden_posix PUBLIC shmwarden_schema ${CMAKE_DL_LIBS})
