# Writes the file INPUT into OUTPUT, as a C string named NAME whose size is NAME_size.
#
# A script takes along the modules that it imports, each before its first user, so that building needs no bundler. They
# then share one scope: an import may not rename, and no two modules may declare the same name.
cmake_minimum_required(VERSION 3.21)

function(add_module path)
  get_property(seen GLOBAL PROPERTY modules)
  if(path IN_LIST seen)
    return()
  endif()
  set_property(GLOBAL APPEND PROPERTY modules "${path}")
  file(READ "${path}" text)
  string(PREPEND text "\n")
  set(import "\nimport {[^}]*} from \"([^\"]*)\"")
  string(REGEX MATCHALL "${import}" imports "${text}")
  cmake_path(GET path PARENT_PATH folder)
  foreach(line IN LISTS imports)
    string(REGEX MATCH "${import}" line "${line}")
    cmake_path(ABSOLUTE_PATH CMAKE_MATCH_1 BASE_DIRECTORY "${folder}" NORMALIZE OUTPUT_VARIABLE module)
    add_module("${module}")
  endforeach()
  string(REGEX REPLACE "${import};" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set_property(GLOBAL APPEND_STRING PROPERTY script "${text}")
endfunction()

if(INPUT MATCHES "\\.js$")
  add_module("${INPUT}")
  get_property(script GLOBAL PROPERTY script)
  string(HEX "\"use strict\";\n${script}" content)
else()
  file(READ "${INPUT}" content HEX)
endif()
string(REGEX REPLACE "(..)" "'\\\\x\\1'," content "${content}")
file(WRITE "${OUTPUT}" "#include <stddef.h>\nconst char ${NAME}[] = {${content}0};\n"
                       "const size_t ${NAME}_size = sizeof ${NAME} - 1;\n")
