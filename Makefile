# The extension, on PGXS. client/client.mk and test/test.mk add the other targets.

PG_CONFIG ?= pg_config
root := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
VERSION_OF_SCHEMA := 0.1

in_root = $(patsubst $(root)/%,%,$(sort $(wildcard $(addprefix $(root)/,$(1)))))

MODULE_big = idem
OBJS = $(patsubst %.cpp,%.o,$(call in_root,extension/src/*.cpp extension/src/*/*.cpp extension/src/*/*/*.cpp))
MODULEDIR = extension
DATA = extension/idem.control $(call in_root,extension/updates/idem--*.sql)
DATA_built = extension/idem--$(VERSION_OF_SCHEMA).sql

REGRESS = $(basename $(notdir $(call in_root,sql/*.sql)))
REGRESS_OPTS = --load-extension=idem --encoding=UTF8 --no-locale
ISOLATION = $(basename $(notdir $(call in_root,test/isolation/specs/*.spec)))
ISOLATION_OPTS = --load-extension=idem --inputdir=$(root)/test/isolation

# The server's headers count as system headers, so that warnings are about this code alone.
EXTENSION_FLAGS = -std=c++20 -fno-exceptions -fno-rtti -Wall -Wextra -Wshadow \
	-I$(root)/extension/src -isystem $(includedir_server)
# Hidden functions are called directly and can be inlined. From 16 on, PGXS does this itself.
PG_CXXFLAGS = $(EXTENSION_FLAGS) -fvisibility=hidden -MMD -MP
SHLIB_LINK = $(filter -lcrypto,$(LIBS))
EXTRA_CLEAN = $(OBJS:.o=.d) build

# Nothing here gains from JIT inlining, and PGXS's bitcode rule ignores PG_CXXFLAGS.
override with_llvm := no

all:

# `make deps` has to work before the server's development files are installed.
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifneq ($(PGXS),)
include $(PGXS)
else
all install installcheck:
	$(error "$(PG_CONFIG)" finds no PostgreSQL server development files: run "make deps", or set PG_CONFIG)
endif

# A build in another directory takes only sources from this one, whose objects may be for another server.
VPATH =
vpath %.cpp $(root)

-include $(OBJS:.o=.d)

$(OBJS) $(DATA_built): | output-directories
.PHONY: output-directories
output-directories:
	@mkdir -p $(sort $(dir $(OBJS) $(DATA_built)))

$(DATA_built): $(sort $(wildcard $(root)/extension/install/*.sql))
	cat $^ > $@

include $(root)/client/client.mk
include $(root)/test/test.mk
include $(root)/.ci/packages/packages.mk
