# Refuses includes that break the project's rules. The build runs it before it compiles anything:
#
#   cmake -DROOT=DIRECTORY -P scripts/check-includes.cmake
cmake_minimum_required(VERSION 3.22)

function(refuse file why)
  message(SEND_ERROR "${file}: ${why}")
endfunction()

# Which standard header brings in which differs from one compiler to the next, so a header that
# leans on that builds here and fails there. Since g++ 13, <string> no longer has these types.
function(check_integer_types file text)
  if(file MATCHES "\\.(h|hpp)$" AND text MATCHES "[^_a-z]u?int(8|16|32|64)_t"
     AND NOT text MATCHES "#include <(cstdint|stdint\\.h)>")
    refuse(${file} "it uses fixed-width integers, so it must include <cstdint>")
  endif()
endfunction()

set(patterns)
foreach(top common schema libclient tracker)
  list(APPEND patterns ${ROOT}/${top}/*.h ${ROOT}/${top}/*.hpp ${ROOT}/${top}/*.cc)
endforeach()
file(GLOB_RECURSE files RELATIVE ${ROOT} ${patterns})
foreach(file IN LISTS files)
  file(READ ${ROOT}/${file} text)
  check_integer_types(${file} "${text}")
endforeach()
