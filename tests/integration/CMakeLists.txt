add_executable(deny deny.c)
add_library(nfs_locks MODULE nfs_locks.c)
add_executable(odd_caller odd_caller.c)
target_link_libraries(odd_caller PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_executable(reaper reaper.c)
target_link_libraries(reaper PRIVATE shmwarden)
add_executable(starve starve.c)
target_link_libraries(starve PRIVATE shmwarden)

# Debian's own Python has the packages that scripts/test installs.
find_program(TEST_PYTHON python3 HINTS /usr/bin REQUIRED)

function(add_python_test name python module)
  add_test(NAME ${name} COMMAND ${python} -B -m unittest ${module}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SHMWARDEN_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600 COST 10)
endfunction()

# One test for each class, so that they can run side by side. A base class starts with "_", since
# Python 3.12 fails a run that has no tests.
function(add_python_tests directory python suffix)
  set(place ${PROJECT_SOURCE_DIR}/tests/${directory})
  file(GLOB files ${place}/test_*.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    get_filename_component(module ${file} NAME_WE)
    file(STRINGS ${file} classes REGEX "^class [A-Za-z]+\\(")
    list(TRANSFORM classes REPLACE "^class ([A-Za-z]+).*" "\\1")
    foreach(class IN LISTS classes)
      add_python_test(${directory}.${module}.${class}${suffix} ${python}
                      tests.${directory}.${module}.${class})
    endforeach()
  endforeach()
endfunction()

add_python_tests(integration ${TEST_PYTHON} "")

set(SHMWARDEN_PYTHONS ${TEST_PYTHON} CACHE STRING "Interpreters for the tests in tests/python")
separate_arguments(pythons UNIX_COMMAND "${SHMWARDEN_PYTHONS}")
foreach(python IN LISTS pythons)
  execute_process(OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY COMMAND ${python} -c
    "import sys; print(*sys.version_info[:2], sep='.', end=sys.abiflags)")
  add_python_tests(python ${python} /${version})
endforeach()
