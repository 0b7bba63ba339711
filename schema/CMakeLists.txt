# The migrations are compiled in, in the order of their names.
file(GLOB migration_files migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS migrations ${migration_files})
foreach(file IN LISTS migration_files)
  file(READ ${file} sql)
  string(APPEND MIGRATIONS "R\"sql(${sql})sql\",\n")
endforeach()
configure_file(migrations.h.in ${PROJECT_BINARY_DIR}/generated/schema/migrations.h @ONLY)

# So is the catalogue, as initializers, since the libraries that need it have no TOML parser.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS catalogue.toml)
file(READ catalogue.toml CATALOGUE)
string(REGEX REPLACE "(^|\n)#[^\n]*" "" CATALOGUE "${CATALOGUE}")
string(REGEX REPLACE "= '([^'\n]*)'" "= R\"re(\\1)re\"" CATALOGUE "${CATALOGUE}")
string(REGEX REPLACE "\n([a-z_]+ = [^\n]*)" "\n  .\\1," CATALOGUE "${CATALOGUE}")
string(REPLACE "[[entry]]" "CatalogueEntry{" CATALOGUE "${CATALOGUE}")
string(REGEX REPLACE "(\n  .source = [^\n]*)" "\\1}," CATALOGUE "${CATALOGUE}")
configure_file(catalogue_entries.h.in ${PROJECT_BINARY_DIR}/generated/schema/catalogue_entries.h @ONLY)

sources_in(sources .)
add_library(shmwarden_schema STATIC ${sources})
target_include_directories(shmwarden_schema
  PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(shmwarden_schema PUBLIC shmwarden_common PRIVATE dependency::json)
