# libevrt_ops_cuda.so: `op_sources` compiled as CUDA, and the sources in this folder.
#
# nvcc runs in custom commands. With enable_language(CUDA), a toolkit that is broken, or newer than CMake, would
# stop the whole build, and under AUTO it must cost only this library.
set(EVRT_CUDA AUTO CACHE STRING "Build the CUDA library: AUTO (if nvcc can), ON or OFF")
string(TOUPPER "${EVRT_CUDA}" cuda_wanted)
if(NOT cuda_wanted)
  return()
elseif(cuda_wanted STREQUAL "AUTO")
  set(cuda_trouble WARNING)
  set(cuda_or_go_on || ${CMAKE_COMMAND} -E echo "evrt goes on without its CUDA library")
  set(cuda_optional OPTIONAL)
else()
  set(cuda_trouble FATAL_ERROR)
endif()

set(nvcc "$ENV{CUDACXX}")
if(NOT nvcc)
  unset(nvcc)
  find_program(nvcc nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin NO_CACHE)
endif()
execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE cuda_known ERROR_QUIET)
string(REGEX MATCHALL "[0-9]+" cuda_known "${cuda_known}")

# This machine's own GPUs. With none in sight, as in a container's build, the usual ones for its processor: code
# for 80 also runs on 86 and 89. Those that nvcc does not know are left out (12.6 lacks 110 and 120).
set(cuda_usual "75 80 90 120")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(cuda_usual "87 110")
endif()
execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE cuda_local ERROR_QUIET)
string(REPLACE "." "" cuda_local "${cuda_local}")
foreach(choice "$ENV{EVRT_CUDA_ARCHITECTURES}" "${cuda_local}" "${cuda_usual}")
  string(REGEX MATCHALL "[0-9]+" listed "${choice}")
  foreach(architecture ${listed})
    if(architecture IN_LIST cuda_known)
      list(APPEND cuda_architectures ${architecture})
    endif()
  endforeach()
  if(cuda_architectures)
    break()
  endif()
endforeach()
if(NOT cuda_architectures)
  message(${cuda_trouble} "No working nvcc (${nvcc}), so no CUDA library. CUDACXX names the compiler.")
  return()
endif()
list(REMOVE_DUPLICATES cuda_architectures)
list(JOIN cuda_architectures " " listed)
message(STATUS "CUDA library: ${nvcc} for ${listed}")

# Without fused multiply-add, the GPU rounds as the CPU does. Each PTX serves the GPUs newer than it.
set(cuda_flags -std=c++17 -O3 --extended-lambda --expt-relaxed-constexpr --fmad=false -lineinfo -Xcompiler=-fPIC
  --Werror=cross-execution-space-call -I${PROJECT_SOURCE_DIR}/kernels -I${PROJECT_SOURCE_DIR}/kernels/include)
foreach(architecture ${cuda_architectures})
  list(APPEND cuda_codes -gencode=arch=compute_${architecture},code=sm_${architecture}
                         -gencode=arch=compute_${architecture},code=compute_${architecture})
endforeach()

file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)
file(GLOB_RECURSE cuda_headers kernels/*.h kernels/*.hpp)
foreach(source ${op_sources} ${cuda_sources})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/kernels ${source})
  string(MAKE_C_IDENTIFIER cuda_${name} name)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} ${cuda_headers} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -f ${name}.o
    COMMAND ${nvcc} ${cuda_flags} ${cuda_codes} -x cu -c ${source} -o ${name}.o ${cuda_or_go_on})
  list(APPEND cuda_objects ${name}.o)
endforeach()

# The CUDA runtime is linked statically and kept private, so that it cannot clash with PyTorch's or TensorRT's.
set(cuda_library libevrt_ops_cuda.so)
add_custom_command(OUTPUT ${cuda_library} DEPENDS ${cuda_objects} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E rm -f ${cuda_library}
  COMMAND ${nvcc} -shared --no-device-link -Wno-deprecated-gpu-targets -Xlinker=--exclude-libs=ALL,-Bsymbolic
          ${cuda_objects} -o ${cuda_library} ${cuda_or_go_on})
add_custom_target(evrt_ops_cuda ALL DEPENDS ${cuda_library})
install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/${cuda_library} DESTINATION evrt/lib ${cuda_optional})
