package app

import (
	"github.com/holonomy-go/holonomy/app/internal/mapping"
	"github.com/holonomy-go/holonomy/app/internal/source"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// A Mapping leads from the batches of [Engine.Write] or a [Writer] to the contract. Its fields are as in [Source].
type Mapping struct {
	Rename        map[string]string
	IgnoreColumns []string
	ExtraColumns  string
	Cast          bool
	Transform     Transform
}

// castKey, if it is "true" in the metadata of a batch's schema, has a Writer cast that batch.
const castKey = "holonomy.cast"

var errMappingOfSource = ports.Errorf(ports.ErrInvalid,
	"a write's Mapping is for batches; for a Source, set the same fields there")

var errDraftOfGoCode = ports.Errorf(ports.ErrInvalid,
	"a contract is drafted from a file as it is; leave out the source's Feed and Transform")

// options takes a nil Mapping for one that changes nothing.
func (m *Mapping) options() mapping.Options {
	if m == nil {
		return mapping.Options{}
	}
	names := source.Names{Rename: m.Rename, Ignore: m.IgnoreColumns, Extra: m.ExtraColumns}
	return mapping.Options{Names: names, Cast: m.Cast, Transform: m.Transform}
}

func (e *Engine) newStep(c *contract.Contract, opts mapping.Options, warn func(string)) (*mapping.Step, error) {
	opts.Allocator = e.config.Allocator
	opts.Warn = warn
	return mapping.New(c, opts)
}
