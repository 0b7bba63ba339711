# Copy this directory anywhere to build it against an installed shmwarden.
cmake_minimum_required(VERSION 3.22)
project(shmwarden_examples C CXX)

if(NOT TARGET shmwarden::shmwarden)
  find_package(shmwarden REQUIRED)
endif()

add_executable(frames frames.c)
target_link_libraries(frames PRIVATE shmwarden::shmwarden)

foreach(name cache_server cache_client)
  add_executable(${name} ${name}.cc)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_link_libraries(${name} PRIVATE shmwarden::shmwarden)
endforeach()
