find_package(benchmark REQUIRED)

add_executable(shmwarden_bench EXCLUDE_FROM_ALL micro.cc)
target_link_libraries(shmwarden_bench
  PRIVATE shmwarden shmwarden_core shmwarden_store benchmark::benchmark_main)
add_executable(open_loop EXCLUDE_FROM_ALL open_loop.c)
add_executable(start_loop EXCLUDE_FROM_ALL start_loop.c)
add_executable(create_loop EXCLUDE_FROM_ALL create_loop.c)
