# The client without its C interface, for the command line to link as well.
sources_in(sources link objects seen locks)
add_library(shmwarden_client STATIC ${sources})
target_link_libraries(shmwarden_client PUBLIC shmwarden_schema)

# The shim's native functions. python/native/interpreter.h says why they have no exceptions.
sources_in(sources python/native)
add_library(shmwarden_python OBJECT ${sources})
target_include_directories(shmwarden_python PRIVATE ${PROJECT_SOURCE_DIR} include)
target_compile_options(shmwarden_python PRIVATE -fno-exceptions)

sources_in(sources abi)
add_library(shmwarden SHARED ${sources} $<TARGET_OBJECTS:shmwarden_python>)
add_library(shmwarden::shmwarden ALIAS shmwarden)
target_include_directories(shmwarden PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(shmwarden PRIVATE shmwarden_client)
# Never unloaded: to unmap its journal would look like an exec.
target_link_options(shmwarden PRIVATE ${STATIC_RUNTIME} -Wl,-z,nodelete
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map)
if(NOT SKBUILD)  # A wheel cannot hold the links that go with a version.
  set_target_properties(shmwarden PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()

# The Python package, as it is used from the build tree.
set(package_dir ${PROJECT_BINARY_DIR}/python/shmwarden)
foreach(file __init__.py _boot/sitecustomize.py _cpython.py _earlier.py _hook.py _library.py
             _locks.py _ownership.py _shared_memory.py _shim.py _stage.py _switch.py _upgrade.py
             py.typed)
  configure_file(python/shmwarden/${file} ${package_dir}/${file} COPYONLY)
endforeach()
file(CREATE_LINK ../../lib/libshmwarden.so ${package_dir}/libshmwarden.so SYMBOLIC)

# These two are in every process of a run, so they do without the C++ runtime and any sanitizer.
set(bare -fno-exceptions -fno-sanitize=all -U_FORTIFY_SOURCE)
sources_in(sources launch)
add_library(shmwarden_launch STATIC ${sources})
target_include_directories(shmwarden_launch PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(shmwarden_launch PRIVATE ${bare})

sources_in(sources preload)
add_library(shmwarden_preload MODULE ${sources} preload/text.c)
set_target_properties(shmwarden_preload PROPERTIES
  OUTPUT_NAME shmwarden-preload C_VISIBILITY_PRESET hidden)
set_source_files_properties(preload/text.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
target_include_directories(shmwarden_preload PRIVATE include ${PROJECT_BINARY_DIR}/generated)
target_compile_options(shmwarden_preload PRIVATE ${bare})
target_compile_definitions(shmwarden_preload PRIVATE
  CLIENT_LIBRARY="$<TARGET_SONAME_FILE_NAME:shmwarden>")
# Each mapping that the loader makes or protects, and each symbol that it looks up, shows in the
# time that a process takes to start.
target_link_options(shmwarden_preload PRIVATE -nostartfiles -fno-sanitize=all
  -Wl,-z,defs,-z,lazy,-z,norelro,-z,noseparate-code,--hash-style=gnu)
# CMake gives a module no soname, and Debian wants one for every library in its library directory.
target_link_options(shmwarden_preload PRIVATE -Wl,-soname,$<TARGET_FILE_NAME:shmwarden_preload>)
target_link_libraries(shmwarden_preload PRIVATE shmwarden_launch)
add_dependencies(shmwarden_preload shmwarden)
