add_executable(shmwarden_sim main.cc simulation.cc tracker.cc world.cc)
target_compile_options(shmwarden_sim PRIVATE -O1)
target_link_libraries(shmwarden_sim PRIVATE shmwarden_core shmwarden_store)

add_test(NAME Simulation.AgreesWithTheModel COMMAND shmwarden_sim --seed 1 --runs 100 --steps 500)
set_tests_properties(Simulation.AgreesWithTheModel PROPERTIES LABELS unit)
