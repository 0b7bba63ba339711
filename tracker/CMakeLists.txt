# One library for each layer, from the bottom up.
function(add_layer name)
  sources_in(sources ${name} ${ARGN})
  add_library(shmwarden_${name} STATIC ${sources})
  target_link_libraries(shmwarden_${name} PRIVATE dependency::fmt)
endfunction()

add_layer(core)
target_link_libraries(shmwarden_core PUBLIC shmwarden_schema)

add_layer(store)
target_link_libraries(shmwarden_store PUBLIC shmwarden_schema PRIVATE dependency::sqlite)

add_layer(intake)
target_link_libraries(shmwarden_intake PUBLIC shmwarden_client shmwarden_core shmwarden_store)

add_layer(engine)
target_link_libraries(shmwarden_engine PUBLIC shmwarden_intake)

add_layer(api)
target_link_libraries(shmwarden_api PUBLIC shmwarden_engine)

add_layer(daemon)
target_link_libraries(shmwarden_daemon PUBLIC shmwarden_api PRIVATE dependency::spdlog dependency::uv)

add_layer(machine)
target_link_libraries(shmwarden_machine PUBLIC shmwarden_schema)

add_layer(node)
target_link_libraries(shmwarden_node PUBLIC shmwarden_machine shmwarden_client PRIVATE dependency::json)

add_layer(usage)
target_link_libraries(shmwarden_usage PUBLIC shmwarden_node shmwarden_core)

add_layer(stage)
target_link_libraries(shmwarden_stage PUBLIC shmwarden_client PRIVATE shmwarden_machine)

add_layer(cli cli/commands cli/output cli/tasks)
target_link_libraries(shmwarden_cli PUBLIC shmwarden_daemon shmwarden_usage shmwarden_stage
  PRIVATE shmwarden_launch dependency::json dependency::toml)

add_executable(shmwarden_program main.cc)
set_target_properties(shmwarden_program PROPERTIES OUTPUT_NAME shmwarden)
target_link_libraries(shmwarden_program PRIVATE shmwarden_cli)
target_link_options(shmwarden_program PRIVATE ${STATIC_RUNTIME})
