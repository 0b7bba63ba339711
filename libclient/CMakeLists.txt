# The client without its C interface, for the command line to link as well.
sources_in(sources link objects locks)
add_library(shmwarden_client STATIC ${sources})
target_link_libraries(shmwarden_client PUBLIC shmwarden_schema Threads::Threads)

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
             _locks.py _ownership.py _shared_memory.py _shim.py _switch.py _upgrade.py py.typed)
  configure_file(python/shmwarden/${file} ${package_dir}/${file} COPYONLY)
endforeach()
file(CREATE_LINK ../../lib/libshmwarden.so ${package_dir}/libshmwarden.so SYMBOLIC)

add_library(shmwarden_preload MODULE preload/files.cc preload/interpose.cc preload/ipc.cc)
# In the build tree CMake would pad the run path with an empty entry: the working directory.
set_target_properties(shmwarden_preload PROPERTIES
  OUTPUT_NAME shmwarden-preload INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
target_include_directories(shmwarden_preload PRIVATE ${PROJECT_SOURCE_DIR})
# It is loaded into every process, so it does without the C++ runtime.
target_compile_options(shmwarden_preload PRIVATE -fno-exceptions -U_FORTIFY_SOURCE)
target_link_libraries(shmwarden_preload PRIVATE shmwarden ${CMAKE_DL_LIBS})
