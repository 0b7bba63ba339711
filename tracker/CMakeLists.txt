# Static where the system has them, so that the program can be copied into a wheel or a container.
find_library(SQLITE_LIBRARY NAMES libsqlite3.a sqlite3 REQUIRED)
find_library(UV_LIBRARY NAMES libuv_a.a libuv.a uv REQUIRED)

find_package(fmt REQUIRED)

sources_in(sources core)
add_library(shmwarden_core STATIC ${sources})
target_link_libraries(shmwarden_core PUBLIC shmwarden_schema fmt::fmt-header-only)

sources_in(sources store)
add_library(shmwarden_store STATIC ${sources})
target_link_libraries(shmwarden_store
  PUBLIC shmwarden_schema PRIVATE ${SQLITE_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(shmwarden_os STATIC os/process_watch.cc)
target_link_libraries(shmwarden_os PUBLIC shmwarden_schema)

find_package(spdlog REQUIRED)
add_library(shmwarden_server STATIC
  server/abandoned.cc server/connection.cc server/connections.cc server/event_loop.cc
  server/file_events.cc server/job_files.cc server/journals.cc server/ledger.cc server/life_cycle.cc
  server/log.cc server/pages.cc server/queries.cc server/reaper.cc server/reclaimer.cc
  server/requests.cc server/storage.cc server/supervisor.cc server/system_host.cc server/instance_lock.cc
  server/tracker.cc server/turn.cc)
target_link_libraries(shmwarden_server
  PUBLIC shmwarden_client
  PRIVATE shmwarden_core shmwarden_os shmwarden_store spdlog::spdlog_header_only ${UV_LIBRARY})

find_package(CLI11 REQUIRED)
add_library(shmwarden_cli STATIC
  cli/commands/clean.cc cli/command.cc cli/command_line.cc cli/commands/doctor.cc cli/commands/du.cc cli/commands/enable.cc
  cli/commands/history.cc cli/commands/lock.cc cli/commands/ls.cc cli/manual.cc cli/commands/metrics.cc cli/commands/pick.cc cli/program.cc
  cli/commands/reap.cc cli/remote.cc cli/commands/run.cc cli/commands/serve.cc cli/commands/status.cc cli/commands/stop.cc cli/object_report.cc
  cli/survey.cc cli/commands/sweep.cc cli/output/terminal.cc cli/commands/track.cc cli/output/values.cc cli/commands/watch.cc cli/commands/why.cc)
target_link_libraries(shmwarden_cli PRIVATE shmwarden_core shmwarden_client shmwarden_os shmwarden_server CLI11::CLI11)

add_executable(shmwarden_program main.cc)
set_target_properties(shmwarden_program PROPERTIES OUTPUT_NAME shmwarden)
target_link_libraries(shmwarden_program PRIVATE shmwarden_cli shmwarden_schema)
target_link_options(shmwarden_program PRIVATE ${STATIC_RUNTIME})
