package rewrite

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/parquet"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/ipc"
)

const arrowSchemaKey = "ARROW:schema"

// entries returns the new file's footer entries: the source's, less what they are
// known to say of values that are now encrypted or gone.
func (r Request) entries() []parquet.Entry {
	e := editor{losesRows: len(r.Drop) > 0, leaves: r.Plan.Leaves}
	entries := r.Source.Entries(r.Plan.Protection)
	if !e.losesRows && r.Plan.FooterKeyID == "" {
		return entries
	}
	original := slices.Clone(entries)
	for i, entry := range entries {
		if entry.Key == arrowSchemaKey {
			entries[i].Value = e.editArrowSchema(entry.Value, original)
		} else {
			entries[i].Value = e.edit(entry.Key, entry.Value)
		}
	}
	return entries
}

// An editor is for a file that loses rows, or is encrypted.
type editor struct {
	losesRows bool
	leaves    []policy.LeafKey
}

// edit returns a value that is no longer than the one it is given.
func (e editor) edit(key, value string) string {
	switch {
	case key == "geo":
		return withoutBoxes(value)
	case key == "pandas" && e.losesRows:
		return withoutRangeIndex(value)
	}
	return value
}

// editArrowSchema edits the copy of the entries that Arrow keeps in its schema, and
// prefers. It overwrites them where they are, since to encode the schema again would
// lose what our Arrow does not know. JSON may end in spaces.
func (e editor) editArrowSchema(encoded string, entries []parquet.Entry) string {
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return encoded
	}
	if schema, err := ipc.DecodeSchema(slices.Clone(message)); err == nil {
		for i, key := range schema.Metadata().Keys() {
			entries = append(entries, parquet.Entry{Key: key, Value: schema.Metadata().Values()[i]})
		}
		for _, field := range schema.Fields() {
			if e.encrypts(field.Name) {
				message = withoutEnums(message, field)
			}
		}
	}
	for _, entry := range entries {
		message = overwrite(message, entry.Value, e.edit(entry.Key, entry.Value))
	}
	return base64.StdEncoding.EncodeToString(message)
}

func (e editor) encrypts(column string) bool {
	return slices.ContainsFunc(e.leaves, func(l policy.LeafKey) bool { return l.Encrypted && l.Path[0] == column })
}

// overwrite replaces a whole string of a flatbuffer by one that is no longer.
func overwrite(message []byte, old, shorter string) []byte {
	if old == shorter {
		return message
	}
	length := binary.LittleEndian.AppendUint32(nil, uint32(len(old)))
	padded := shorter + strings.Repeat(" ", len(old)-len(shorter))
	return bytes.ReplaceAll(message, slices.Concat(length, []byte(old)), slices.Concat(length, []byte(padded)))
}

// withoutEnums blanks the values that Polars lists for an Enum. Polars then takes the
// file's Enums for Categoricals.
func withoutEnums(message []byte, field arrow.Field) []byte {
	for i, key := range field.Metadata.Keys() {
		if strings.HasPrefix(key, "_PL_ENUM_VALUES") {
			message = overwrite(message, field.Metadata.Values()[i], "")
			message = overwrite(message, key, "")
		}
	}
	if nested, ok := field.Type.(arrow.NestedType); ok {
		for _, child := range nested.Fields() {
			message = withoutEnums(message, child)
		}
	}
	return message
}

type object = map[string]json.RawMessage

// withoutBoxes removes GeoParquet's bounding boxes, which are extremes of the values.
// Of an entry that it cannot understand it keeps nothing.
func withoutBoxes(text string) string {
	var geo object
	var columns map[string]object
	if json.Unmarshal([]byte(text), &geo) != nil || json.Unmarshal(geo["columns"], &columns) != nil {
		if strings.Contains(text, `"bbox"`) {
			return "{}"
		}
		return text
	}
	for _, column := range columns {
		delete(column, "bbox")
	}
	geo["columns"] = encode(columns)
	if edited := encode(geo); len(edited) <= len(text) {
		return string(edited)
	}
	return "{}"
}

// withoutRangeIndex removes an index that pandas stores as a start and a step. It would give the rows wrong labels.
func withoutRangeIndex(text string) string {
	var pandas object
	var indexes []json.RawMessage
	if json.Unmarshal([]byte(text), &pandas) != nil || json.Unmarshal(pandas["index_columns"], &indexes) != nil {
		return text
	}
	isRange := func(index json.RawMessage) bool { return index[0] == '{' } // the others are columns' names
	if !slices.ContainsFunc(indexes, isRange) {
		return text
	}
	pandas["index_columns"] = encode(slices.DeleteFunc(indexes, isRange))
	if edited := encode(pandas); len(edited) <= len(text) {
		return string(edited)
	}
	return text
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it has just been decoded
	return bytes.TrimSpace(text.Bytes())
}
