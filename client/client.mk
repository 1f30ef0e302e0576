# The client library and the idem command. CMAKE_FLAGS=-DIDEM_CLI=OFF leaves the command out.

PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CMAKE_BUILDS ?= build
CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

# $(call cmake_build,DIRECTORY,TARGET,OPTIONS) builds a target of DIRECTORY's CMake project.
define cmake_build
@cmake -S $(root)/$(1) -B $(CMAKE_BUILDS)/$(1) -G '$(CMAKE_GENERATOR)' --log-level=WARNING $(3) $(CMAKE_FLAGS) >/dev/null
@MAKEFLAGS=--no-print-directory cmake --build $(CMAKE_BUILDS)/$(1) --parallel $(JOBS) --target $(2)
endef

.PHONY: client install-client uninstall-client

client:
	$(call cmake_build,client,all)

install-client: client
	DESTDIR='$(DESTDIR)' cmake --install $(CMAKE_BUILDS)/client --prefix '$(PREFIX)'

# Removes what the last install-client from this build folder installed.
uninstall-client:
	sed 's|^|$(DESTDIR)|' $(CMAKE_BUILDS)/client/install_manifest.txt | xargs -d '\n' rm -f
	sed -n 's|^\(.*/idem\)/[^/]*$$|$(DESTDIR)\1|p' $(CMAKE_BUILDS)/client/install_manifest.txt | sort -u | xargs -d '\n' rmdir
