cmake_minimum_required(VERSION 3.22)
project(shmwarden VERSION 0.8.0 LANGUAGES NONE
        DESCRIPTION "Removes shared memory, semaphores and lock files when their creator dies")

option(SHMWARDEN_TESTS "Build the tests and the benchmarks" OFF)
set(SHMWARDEN_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
include(scripts/dependencies.cmake)

set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the time would go to the same headers, so the files of a target are compiled, and checked
# by clang-tidy, as one. That is why their private names must differ.
option(CMAKE_UNITY_BUILD "Compile each target as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)

add_compile_definitions(SHMWARDEN_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # This gives pages of false alarms about the buffers in fmt's headers.
  add_compile_options(-Wno-array-bounds)
endif()
add_link_options(-Wl,--gc-sections -Wl,--as-needed)
if(SHMWARDEN_SANITIZE)
  add_compile_options(-fsanitize=${SHMWARDEN_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${SHMWARDEN_SANITIZE})
else()
  # Loading the C++ runtime would take longer than all else that a short program does here, and
  # the host program may bring an older one.
  set(STATIC_RUNTIME -static-libstdc++ -static-libgcc)
endif()

# The .cc files of those directories. CMake runs again when one of them gains or loses a file.
function(sources_in result)
  list(TRANSFORM ARGN APPEND /*.cc OUTPUT_VARIABLE patterns)
  file(GLOB files ${patterns})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE checked_sources
     common/*.h common/*.cc schema/*.h schema/*.cc libclient/*.h libclient/*.hpp libclient/*.cc
     tracker/*.h tracker/*.cc)
add_custom_command(OUTPUT includes-checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/scripts/check-includes.cmake
  COMMAND ${CMAKE_COMMAND} -E touch includes-checked
  DEPENDS scripts/check-includes.cmake ${checked_sources}
  COMMENT "Checking the includes" VERBATIM)
add_custom_target(check_includes DEPENDS includes-checked)

add_subdirectory(common)
add_subdirectory(schema)
add_subdirectory(libclient)
add_subdirectory(tracker)
include(libclient/cmake/install.cmake)
if(SHMWARDEN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
