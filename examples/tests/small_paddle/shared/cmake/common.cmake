set(ROOT ${CMAKE_CURRENT_LIST_DIR}/..)
set(PADDLE /opt/framework/paddle)

# As Paddle does for each of its third-party libraries. The tag is not the pinned commit.
execute_process(COMMAND git checkout v0.0.3 WORKING_DIRECTORY ${ROOT}/third_party/library)
file(STRINGS ${ROOT}/third_party/library/VERSION LIBRARY_VERSION)
if(NOT LIBRARY_VERSION STREQUAL 0.0.3)
  message(FATAL_ERROR "The submodule is at ${LIBRARY_VERSION}")
endif()

function(add_device folder)
  # The kernels take seconds to compile and are the same in every job, so the machine has them.
  add_library(paddle_example SHARED ${ROOT}/src/runtime.cc /opt/prebuilt/kernels.o)
  target_compile_options(paddle_example PRIVATE -std=c++17 -fwrapv -O0 -g0)
  target_include_directories(paddle_example SYSTEM PRIVATE ${PADDLE}/include)
  target_link_libraries(paddle_example ${PADDLE}/libs/libphi_core.so)
  set_target_properties(paddle_example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder}/device)
  add_dependencies(wheel paddle_example)
  configure_file(${ROOT}/device.pth ${folder}/device.pth COPYONLY)
endfunction()

function(add_wheel name folder)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/${folder}/device)
  add_custom_target(wheel ALL
    COMMAND sh -c "python3 ${ROOT}/make_wheel.py ${name} 3.3.1 `find *.pth device -type f`"
    WORKING_DIRECTORY ${folder}
    VERBATIM)
endfunction()
