# Has the program PERFLAME, which is a command line, write its manual pages and completions under FOLDER.
function(write_help file)
  get_filename_component(parent ${FOLDER}/${file} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  execute_process(COMMAND ${PERFLAME} help ${ARGN} OUTPUT_FILE ${FOLDER}/${file} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${FOLDER})
execute_process(COMMAND ${PERFLAME} help --as names OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[a-z]+" names ${names})
foreach(name ${names})
  write_help(man/man1/perflame-${name}.1 --as man ${name})
endforeach()
write_help(man/man1/perflame.1 --as man)
write_help(bash-completion/completions/perflame --as bash)
write_help(zsh/vendor-completions/_perflame --as zsh)
# zsh looks in the first under Debian's /usr, and in this one elsewhere.
file(MAKE_DIRECTORY ${FOLDER}/zsh/site-functions)
file(CREATE_LINK ../vendor-completions/_perflame ${FOLDER}/zsh/site-functions/_perflame SYMBOLIC)
