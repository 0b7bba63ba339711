option(SHMWARDEN_FUZZ "Build the libFuzzer targets; needs clang" OFF)

find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(unit)
add_subdirectory(sim)
if(CMAKE_CROSSCOMPILING)
  return()  # The others run this machine's programs together with ours.
endif()
add_subdirectory(native)
add_subdirectory(integration)
add_subdirectory(bench)
add_subdirectory(${PROJECT_SOURCE_DIR}/libclient/examples examples)
if(SHMWARDEN_FUZZ)
  add_subdirectory(fuzz)
endif()

# What runs under the sanitizers.
add_custom_target(checked_tests)
add_dependencies(checked_tests
  shmwarden_unit_tests shmwarden_sim shmwarden_native_tests shmwarden_program)
