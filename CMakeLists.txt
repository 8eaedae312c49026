cmake_minimum_required(VERSION 3.21)
project(perflame VERSION 0.1.0 LANGUAGES C)

option(PERFLAME_WERROR "Treat warnings as errors" OFF)
option(PERFLAME_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
if(PERFLAME_SANITIZE)
  add_compile_options(-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
include(CheckIPOSupported)
check_ipo_supported(RESULT has_lto)
if(has_lto AND NOT PERFLAME_SANITIZE)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()
set(warnings -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wmissing-prototypes $<$<BOOL:${PERFLAME_WERROR}>:-Werror>)

find_package(Threads REQUIRED)
set(libraries Threads::Threads ${CMAKE_DL_LIBS} m)
foreach(name zstd deflate z lzma pcre2-8 iberty)
  find_library(${name}_library ${name} REQUIRED)
  list(APPEND libraries ${${name}_library})
endforeach()

foreach(asset flamegraph.js flamegraph.css)
  string(MAKE_C_IDENTIFIER ${asset} name)
  add_custom_command(
    OUTPUT ${name}.c
    COMMAND ${CMAKE_COMMAND} -DINPUT=${CMAKE_SOURCE_DIR}/web/${asset} -DNAME=${name} -DOUTPUT=${name}.c
            -P ${CMAKE_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS web/${asset} cmake/embed.cmake
    VERBATIM)
  list(APPEND assets ${name}.c)
endforeach()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM core_sources ${cli_sources})

add_library(perflame_core STATIC ${core_sources} ${assets})
target_include_directories(perflame_core PUBLIC src)
target_compile_options(perflame_core PRIVATE ${warnings})
target_link_libraries(perflame_core PUBLIC ${libraries})

add_executable(perflame ${cli_sources})
target_compile_definitions(perflame PRIVATE PERFLAME_VERSION="${PROJECT_VERSION}")
target_compile_options(perflame PRIVATE ${warnings})
target_link_libraries(perflame PRIVATE perflame_core)

# `make test` builds these, and pytest runs them.
add_custom_target(test_programs)
find_library(cmocka_library cmocka)
file(GLOB unit_sources CONFIGURE_DEPENDS tests/unit/*.c)
if(cmocka_library)
  add_executable(unit_tests EXCLUDE_FROM_ALL ${unit_sources})
  target_link_libraries(unit_tests PRIVATE perflame_core ${cmocka_library})
  add_dependencies(test_programs unit_tests)
endif()
