cmake_minimum_required(VERSION 3.14)
project(plugin CXX)
include(../../cmake/common.cmake)

add_wheel(paddle_example .)
add_device(.)

enable_testing()
add_test(NAME test_add COMMAND python3 ${ROOT}/test/mps/test_add.py)
add_test(NAME test_card COMMAND sh -c "test $MACA_PATH = /opt/maca -a -e /dev/mxcd")
