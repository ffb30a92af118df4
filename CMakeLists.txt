cmake_minimum_required(VERSION 3.18...3.31)
project(structgen LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(STRUCTGEN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS structgen/kernel/*.cpp)
nanobind_add_module(_kernel NOMINSIZE NOSTRIP ${sources})
target_include_directories(_kernel PRIVATE structgen/kernel)
target_link_libraries(_kernel PRIVATE Threads::Threads)

if(NOT MSVC)
  target_compile_options(_kernel PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
endif()
if(STRUCTGEN_SANITIZE)
  target_compile_options(_kernel PRIVATE -fsanitize=${STRUCTGEN_SANITIZE} -fno-sanitize-recover=all -g -O1)
  target_compile_definitions(_kernel PRIVATE _GLIBCXX_ASSERTIONS)
  target_link_options(_kernel PRIVATE -fsanitize=${STRUCTGEN_SANITIZE})
endif()

install(TARGETS _kernel LIBRARY DESTINATION structgen)
install(DIRECTORY grammars DESTINATION structgen FILES_MATCHING PATTERN "*.lark")
