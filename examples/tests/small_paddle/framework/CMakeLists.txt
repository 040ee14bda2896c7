cmake_minimum_required(VERSION 3.14)
project(paddle CXX)
include(cmake/common.cmake)

# The wheel brings in a released Paddle, since building one takes hours.
file(WRITE ${CMAKE_BINARY_DIR}/python/framework.pth "/opt/framework\n")
add_wheel(paddlepaddle python)
if(WITH_XPU OR WITH_MPS)
  add_device(python)
endif()

enable_testing()
add_test(NAME test_add_xpu COMMAND python3 ${ROOT}/test/mps/test_add.py)
add_test(NAME test_cards_xpu COMMAND sh -c "test $XPU_VISIBLE_DEVICES = 0,1 -a -e /dev/xpu1")
set_tests_properties(test_cards_xpu PROPERTIES LABELS DIST)
