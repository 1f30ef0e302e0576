# The source archive and the Debian packages, both made in build/.

RELEASE = $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' $(root)/META.json)

.PHONY: dist deb

# From the last commit.
dist:
	@mkdir -p build
	git -C $(root) archive --prefix=pg_idem-$(RELEASE)/ --output='$(CURDIR)/build/pg_idem-$(RELEASE).tar.gz' HEAD

deb:
	@$(root)/test/scripts/deps extension client packages
	$(SUBMAKE) -j$(JOBS) all
	$(SUBMAKE) client
	PG_CONFIG='$(PG_CONFIG)' $(root)/.ci/packages/deb $(RELEASE)
