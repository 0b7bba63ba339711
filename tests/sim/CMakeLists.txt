sources_in(sources .)
add_executable(shmwarden_sim ${sources})
target_compile_options(shmwarden_sim PRIVATE -O1)
target_link_libraries(shmwarden_sim PRIVATE shmwarden_engine)

add_test(NAME Simulation.AgreesWithTheModel COMMAND shmwarden_sim --seed 1 --runs 200 --steps 500)
set_tests_properties(Simulation.AgreesWithTheModel PROPERTIES LABELS unit)
