# Trains a landmark model, fits it by each method, scores and plots the fits, and sweeps the iterations.
#
#   make -j                                       on synthetic faces, model-labelled
#   make -j TRAIN=lfpw/trainset TEST=lfpw/testset    on folders of images with .pts files
FACETOOL ?= facetool
PYTHON ?= python3
OUT ?= results
TRAIN ?= $(OUT)/train
TEST ?= $(OUT)/test
METHODS ?= aam asm rlms combined
SWEEP ?= 0 1 2 4 8
HERE := $(dir $(lastword $(MAKEFILE_LIST)))

# If a stage dies in mid-pipe, the later ones still finish on what they were given. pipefail makes that a failure, and
# .DELETE_ON_ERROR removes the result. Writing under another name first covers the death of Make itself.
SHELL := bash
.SHELLFLAGS := -o pipefail -ec
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all
draft = $(@D)/.draft-$(@F)

all: $(OUT)/methods.csv $(OUT)/sweep.csv $(METHODS:%=$(OUT)/%.png)

$(OUT)/train $(OUT)/test: $(HERE)faces.py
	rm -rf $(draft) $(draft).labels $@
	$(PYTHON) $< $(draft) $(if $(filter train,$(@F)),0 40,1 12)
	$(FACETOOL) export $(draft) --face largest --format pts -o $(draft).labels -q > /dev/null
	mv $(draft).labels/* $(draft) && rmdir $(draft).labels && mv $(draft) $@

$(OUT)/model.npz: $(TRAIN) $(wildcard $(TRAIN)/*)
	$(FACETOOL) train aam $(TRAIN) -o $@ -q

fit = $(FACETOOL) detect $(TEST) -q | $(FACETOOL) align-aam --model $< --init keypoints $(1) -o $(draft) -q && mv $(draft) $@

$(METHODS:%=$(OUT)/%.jsonl): $(OUT)/%.jsonl: $(OUT)/model.npz $(TEST) $(wildcard $(TEST)/*)
	$(call fit,--method $*)

$(OUT)/iterations-%.jsonl: $(OUT)/model.npz $(TEST) $(wildcard $(TEST)/*)
	$(call fit,--iterations $*)

# A pattern rule makes all its targets in one run, also under -j.
$(OUT)/%.score $(OUT)/%.png: $(OUT)/%.jsonl
	$(FACETOOL) eval $< --truth $(TEST) --plot $(OUT)/$*.png -o $(OUT)/$*.score -q

$(OUT)/methods.csv: $(METHODS:%=$(OUT)/%.score)
$(OUT)/sweep.csv: $(SWEEP:%=$(OUT)/iterations-%.score)
$(OUT)/methods.csv $(OUT)/sweep.csv:
	$(PYTHON) $(HERE)table.py $^ > $(draft) && mv $(draft) $@
