# Static or header-only where the system has them, so that the program can be copied into a wheel or
# a container.
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_library(UV_LIBRARY NAMES libuv_a.a libuv.a uv REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

# One library for each layer, from the bottom up.
function(add_layer name)
  sources_in(sources ${name} ${ARGN})
  add_library(shmwarden_${name} STATIC ${sources})
  target_link_libraries(shmwarden_${name} PRIVATE fmt::fmt-header-only)
endfunction()

add_layer(core)
target_link_libraries(shmwarden_core PUBLIC shmwarden_schema)

add_layer(store)
target_link_libraries(shmwarden_store
  PUBLIC shmwarden_schema PRIVATE ${SQLITE_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

add_layer(intake)
target_link_libraries(shmwarden_intake PUBLIC shmwarden_client shmwarden_core shmwarden_store)

add_layer(engine)
target_link_libraries(shmwarden_engine PUBLIC shmwarden_intake)

add_layer(api)
target_link_libraries(shmwarden_api PUBLIC shmwarden_engine)

add_layer(daemon)
target_link_libraries(shmwarden_daemon
  PUBLIC shmwarden_api PRIVATE spdlog::spdlog_header_only ${UV_LIBRARY})

add_layer(cli cli/commands cli/output)
target_link_libraries(shmwarden_cli PUBLIC shmwarden_daemon PRIVATE shmwarden_launch)
target_include_directories(shmwarden_cli SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

add_executable(shmwarden_program main.cc)
set_target_properties(shmwarden_program PROPERTIES OUTPUT_NAME shmwarden)
target_link_libraries(shmwarden_program PRIVATE shmwarden_cli)
target_link_options(shmwarden_program PRIVATE ${STATIC_RUNTIME})
