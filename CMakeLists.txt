cmake_minimum_required(VERSION 3.22)
project(evrt LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_package(Threads REQUIRED)

# One shared library for each instruction set; evrt.native loads the best that the processor runs.
# Without contraction, every one of them and the CUDA build round alike.
function(evrt_cpu_library name)
  set(levels base)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND levels avx2 avx512)
  endif()
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mlzcnt -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  foreach(level ${levels})
    set(target evrt_${name}_${level})
    add_library(${target} MODULE ${ARGN})
    target_include_directories(${target} PRIVATE kernels kernels/include)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd ${${level}_flags})
    target_link_libraries(${target} PRIVATE Threads::Threads)
    # Helper threads outlive a dlclose.
    target_link_options(${target} PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:-z,nodelete>)
    install(TARGETS ${target} DESTINATION evrt/lib)
  endforeach()
endfunction()

# Device ops: the same sources for the CPU and for CUDA.
file(GLOB op_sources CONFIGURE_DEPENDS kernels/ops/*.cpp kernels/saliency/*.cpp)
evrt_cpu_library(ops ${op_sources})
include(kernels/cuda/cuda.cmake OPTIONAL)

# Host-only libraries.
foreach(name decode scene)
  file(GLOB sources CONFIGURE_DEPENDS kernels/${name}/*.cpp)
  if(sources)
    evrt_cpu_library(${name} ${sources})
  endif()
endforeach()

add_library(evrt_probe MODULE kernels/probe.cpp)
install(TARGETS evrt_probe DESTINATION evrt/lib)
install(DIRECTORY kernels/include/ DESTINATION evrt/lib)
