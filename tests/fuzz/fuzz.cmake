# The harness, with libFuzzer as `fuzzer` and without it as `fuzz_replay`. Link-time optimisation would defeat --wrap.
function(add_fuzz_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  list(REMOVE_ITEM sources ${CMAKE_CURRENT_LIST_DIR}/replay.c)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources} ${ARGN})
  target_compile_options(${name} PRIVATE ${warnings})
  target_link_libraries(${name} PRIVATE perflame_core)
  target_link_options(${name} PRIVATE LINKER:--wrap=file_open,--wrap=http_open,--wrap=http_post,--wrap=http_close
                      LINKER:--wrap=remote_read,--wrap=remote_read_afresh,--wrap=remote_number,--wrap=remote_read_buffer)
endfunction()

if(NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  add_fuzz_program(fuzz_replay ${CMAKE_CURRENT_LIST_DIR}/replay.c)
  add_dependencies(test_programs fuzz_replay)
endif()
if(PERFLAME_FUZZ)
  add_fuzz_program(fuzzer)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
