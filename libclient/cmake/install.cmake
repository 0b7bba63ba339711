# What goes where. Each part finds the others by relative paths: see common/sys/installation.cc.
set(sources ${PROJECT_SOURCE_DIR}/libclient)
set(SHMWARDEN_NOTICES "" CACHE FILEPATH "The licence notices to install with the binaries")
set(SHMWARDEN_MANUAL_WRITER shmwarden_program CACHE STRING
    "A shmwarden that runs on this machine, for a build whose own does not")

if(SKBUILD)
  # A wheel. The library starts the copy beside it, and the other is the one on the PATH.
  set(package shmwarden)
  install(TARGETS shmwarden shmwarden_preload LIBRARY DESTINATION ${package})
  install(TARGETS shmwarden_program RUNTIME DESTINATION ${package}/bin)
  install(TARGETS shmwarden_program RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(FILES ${sources}/python/shmwarden.pth ${sources}/python/shmwarden.start
                ${sources}/python/_shmwarden_start.py DESTINATION .)
  install(FILES ${SHMWARDEN_NOTICES} DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
else()
  # In a directory of its own, since one copy serves every interpreter.
  set(package lib/shmwarden/python/shmwarden)
  install(TARGETS shmwarden_program shmwarden_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(TARGETS shmwarden EXPORT shmwarden)
  install(DIRECTORY ${sources}/include/ TYPE INCLUDE)

  file(RELATIVE_PATH library ${CMAKE_INSTALL_PREFIX}/${package}
       ${CMAKE_INSTALL_FULL_LIBDIR}/libshmwarden.so.0)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/for_install)
  file(CREATE_LINK ${library} ${PROJECT_BINARY_DIR}/for_install/libshmwarden.so SYMBOLIC)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/for_install/ DESTINATION ${package})

  include(CMakePackageConfigHelpers)
  set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shmwarden)
  install(EXPORT shmwarden NAMESPACE shmwarden:: FILE shmwarden-config.cmake DESTINATION ${cmake_dir})
  write_basic_package_version_file(shmwarden-config-version.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/shmwarden-config-version.cmake DESTINATION ${cmake_dir})
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${sources}/cmake/shmwarden.pc.in shmwarden.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/shmwarden.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

  # The program writes its own manual and completions, so they cannot drift from --help.
  set(manual ${PROJECT_BINARY_DIR}/manual)
  add_custom_command(OUTPUT ${manual}/shmwarden.1 ${manual}/shmwarden ${manual}/_shmwarden
    COMMAND ${CMAKE_COMMAND} -E make_directory ${manual}
    COMMAND ${SHMWARDEN_MANUAL_WRITER} manual man > ${manual}/shmwarden.1
    COMMAND ${SHMWARDEN_MANUAL_WRITER} manual bash > ${manual}/shmwarden
    COMMAND ${SHMWARDEN_MANUAL_WRITER} manual zsh > ${manual}/_shmwarden
    DEPENDS shmwarden_program)
  add_custom_target(manual_pages ALL DEPENDS ${manual}/shmwarden.1)
  install(FILES ${manual}/shmwarden.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${manual}/shmwarden DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${manual}/_shmwarden DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES ${PROJECT_SOURCE_DIR}/schema/protocol.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/shmwarden)
  install(FILES ${SHMWARDEN_NOTICES} TYPE DOC)
endif()

install(DIRECTORY ${sources}/python/shmwarden/ DESTINATION ${package} PATTERN __pycache__ EXCLUDE)
