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

# From the bottom up. A file may include from its own layer, and from those before it.
set(layers
  common/base common/sys common/kinds
  schema
  libclient/include libclient/link libclient/objects libclient/seen libclient/locks libclient/abi
  libclient/launch libclient/preload libclient/python libclient/examples
  tracker/core tracker/store tracker/intake tracker/engine tracker/api tracker/daemon
  tracker/machine tracker/node tracker/usage tracker/stage tracker/cli tracker/main.cc)

# Sets `layer` and `height` for a path. The height is -1 if the path is in no layer.
macro(find_layer path)
  string(REGEX MATCH "^(schema|[^/]+/[^/]+)" layer "${path}")
  list(FIND layers "${layer}" height)
endmacro()

function(check_layers file includes)
  find_layer(${file})
  if(height EQUAL -1)
    refuse(${file} "it is in no layer; add its directory to scripts/check-includes.cmake")
    return()
  endif()
  set(own_layer ${layer})
  set(own_height ${height})
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "^shmwarden/" "libclient/include/shmwarden/" path "${include}")
    find_layer(${path})
    if(include MATCHES "(^|/)\\.\\./")
      refuse(${file} "${include} hides its layer; write its path from the top of the tree")
    elseif(height GREATER own_height OR path MATCHES "^tests/")
      refuse(${file} "${include} is above ${own_layer}; move what both need down, or hand it in")
    elseif(height EQUAL -1 AND path MATCHES "^(common|libclient|tracker)/")
      refuse(${file} "${include} is in no layer")
    endif()
  endforeach()
endfunction()

# The core knows the machine only through its Host, which is what lets a test stand in for it.
function(check_core file includes)
  set(system "^(common/sys/|common/kinds/kind_ops|libclient/|shmwarden/|sys/|linux/|[a-z]+\\.h$)")
  foreach(include IN LISTS includes)
    if(file MATCHES "^tracker/core/" AND include MATCHES "${system}|^(filesystem|fstream|thread)$")
      refuse(${file} "the core makes no system call, so it cannot have ${include}; ask its Host")
    endif()
  endforeach()
endfunction()

set(patterns)
foreach(top common schema libclient tracker)
  list(APPEND patterns ${ROOT}/${top}/*.h ${ROOT}/${top}/*.hpp ${ROOT}/${top}/*.cc
    ${ROOT}/${top}/*.c)
endforeach()
file(GLOB_RECURSE files RELATIVE ${ROOT} ${patterns})
foreach(file IN LISTS files)
  file(READ ${ROOT}/${file} text)
  check_integer_types(${file} "${text}")
  file(STRINGS ${ROOT}/${file} includes REGEX "^ *# *include")
  list(TRANSFORM includes REPLACE "^[^\"<]*[\"<]([^\">]*).*" "\\1")
  check_layers(${file} "${includes}")
  check_core(${file} "${includes}")
endforeach()
