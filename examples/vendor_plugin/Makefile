PYTHON ?= python3
BUILD ?= build
CXXFLAGS ?= -O1
# Further sources, such as more/*.cc.
MORE ?=

# Importing paddle takes seconds; finding it does not.
PADDLE := $(shell $(PYTHON) -c "import importlib.util as u; s = u.find_spec('paddle'); print(s.submodule_search_locations[0] if s else '')")
PLUGIN := $(BUILD)/libpaddle_example.so

.PHONY: plugin exports clean

plugin: $(PLUGIN)

# Without -lphi_core the link succeeds, and then `import paddle` exits 127.
$(PLUGIN): $(wildcard src/* $(MORE))
	@test -n "$(PADDLE)" || { echo "$(PYTHON) has no paddle: pip install paddlepaddle" >&2; exit 1; }
	@mkdir -p "$(BUILD)"
	$(CXX) -std=c++17 $(CXXFLAGS) -fwrapv -fPIC -shared -isystem "$(PADDLE)/include" src/*.cc \
		$(MORE) -L"$(PADDLE)/libs" -lphi_core -o "$@"

# Paddle ignores a library that lacks this entry point.
exports:
	nm -D --defined-only "$(PLUGIN)" | grep -w InitPlugin

clean:
	rm -f "$(PLUGIN)"
