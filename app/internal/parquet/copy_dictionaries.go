package parquet

import (
	"encoding/base64"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/parquet/encoding"
	"github.com/holonomy-go/holonomy/internal/ipc"
)

// sharedDictionaries says of each leaf whether a chunk's dictionary may hold values
// of other row groups. Most writers store all of a column's categories in every chunk.
func (f *File) sharedDictionaries() []bool {
	shared := make([]bool, len(f.Leaves))
	if f.producer.buildsDictionaries() {
		return shared
	}
	if categorical := f.categoricalLeaves(); len(categorical) == len(shared) {
		return categorical
	}
	encoding.Fill(shared, true)
	return shared
}

// buildsDictionaries is true of those that make each dictionary from the values of its own chunk.
func (p producer) buildsDictionaries() bool {
	return p.isHolonomy() || p.name == "parquet-mr" || p.name == "DuckDB"
}

// categoricalLeaves goes by the Arrow schema, and returns nil without one.
func (f *File) categoricalLeaves() []bool {
	message, err := base64.StdEncoding.DecodeString(f.Metadata(arrowSchemaKey))
	if err != nil {
		return nil
	}
	s, err := ipc.DecodeSchema(message)
	if err != nil {
		return nil
	}
	return appendCategorical(nil, s.Fields())
}

func appendCategorical(leaves []bool, fields []arrow.Field) []bool {
	for _, field := range fields {
		stored := field.Type
		if extension, ok := stored.(arrow.ExtensionType); ok {
			stored = extension.StorageType()
		}
		if nested, ok := stored.(arrow.NestedType); ok {
			leaves = appendCategorical(leaves, nested.Fields())
		} else {
			leaves = append(leaves, stored.ID() == arrow.DICTIONARY)
		}
	}
	return leaves
}
