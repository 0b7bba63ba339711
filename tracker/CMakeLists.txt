# Static where the system has them, so that the program can be copied into a wheel or a container.
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_library(UV_LIBRARY NAMES libuv_a.a libuv.a uv REQUIRED)

add_library(shmwarden_core STATIC
  core/due.cc core/endings.cc core/messages.cc core/table.cc core/table_storage.cc)
target_link_libraries(shmwarden_core PUBLIC shmwarden_schema)

add_library(shmwarden_store STATIC store/load.cc store/sqlite.cc store/store.cc)
target_link_libraries(shmwarden_store
  PUBLIC shmwarden_schema PRIVATE ${SQLITE_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(shmwarden_os STATIC
  os/in_use.cc os/process_scan.cc os/process_watch.cc os/remove_directory.cc os/remove_file.cc
  os/remove_sysv.cc os/remover.cc os/tree.cc)
target_link_libraries(shmwarden_os PUBLIC shmwarden_posix)
