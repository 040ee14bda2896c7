# The example plugin, with one small file that uses the framework's header.
#
# The rest takes seconds to compile and never changes in the scenario, so the worker keeps its objects.
OBJECTS ?= build
FRAMEWORK ?= site
PADDLE := $(shell python3 -c "import os, importlib.util as u; print(os.path.dirname(u.find_spec('paddle').origin))")
COMPILE := $(CXX) -std=c++17 -fwrapv -fPIC

build/libpaddle_example.so: $(OBJECTS)/kernels.o $(OBJECTS)/runtime.o sign.cc
	@mkdir -p build
	$(COMPILE) -shared -I"$(FRAMEWORK)" $^ -L"$(PADDLE)/libs" -lphi_core -o $@

$(OBJECTS)/%.o:
	@mkdir -p "$(OBJECTS)"
	$(COMPILE) -isystem "$(PADDLE)/include" -c src/$*.cc -o $@
