if(PERFLAME_FUZZ)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
  add_executable(fuzzer ${fuzz_sources})
  target_link_libraries(fuzzer PRIVATE perflame_core)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer
                      LINKER:--wrap=file_open,--wrap=http_open,--wrap=http_post,--wrap=http_close)
endif()
