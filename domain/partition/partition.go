// Package partition reads the layout of a dataset from its files' names: which
// are data, and which values their Hive directories (country=DE/) stand for.
package partition

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// How Hive and DuckDB spell a null in a directory's name.
const (
	null       = "__HIVE_DEFAULT_PARTITION__"
	duckDBNull = "NULL"
)

// Hidden reports whether a name below a dataset's root is one that readers skip:
// a part of it begins with . or _, and is not a partition such as _year=2020/.
func Hidden(name string) bool {
	for part := range strings.SplitAfterSeq(name, "/") {
		isPartition := strings.HasSuffix(part, "/") && strings.Contains(part, "=")
		if strings.HasPrefix(part, ".") || (strings.HasPrefix(part, "_") && !isPartition) {
			return true
		}
	}
	return false
}

// Values are a file's partition values. A null one is absent.
type Values map[string]*scalar.Value

// Read returns the partition columns of files with the given names below the
// root, and each file's values. A column has the first of its declared types that
// every value fits. Otherwise it is null if all are, int64 if all are
// integers with no leading zero, date32 if all are dates, and else string.
// Among values of another type than string, DuckDB's NULL is null.
func Read(names []string, declared []contract.Column) (columns []contract.Column, values []Values) {
	texts := map[string][]*string{} // for each column, each file's
	values = make([]Values, len(names))
	for i, name := range names {
		values[i] = Values{}
		for dir := range strings.SplitSeq(path.Dir(name), "/") {
			key, text, ok := strings.Cut(dir, "=")
			if key = unescape(key); !ok || key == "" {
				continue
			}
			if texts[key] == nil {
				columns, texts[key] = append(columns, contract.Column{Name: key}), make([]*string, len(names))
			}
			if text != null {
				texts[key][i] = new(unescape(text))
			}
		}
	}
	for i, c := range columns {
		columns[i].Type = typeOf(c.Name, texts[c.Name], declared)
		for file, text := range texts[c.Name] {
			if v, _ := parse(columns[i].Type, text); v != nil {
				values[file][c.Name] = v
			}
		}
	}
	return columns, values
}

func typeOf(column string, texts []*string, declared []contract.Column) scalar.Type {
	fits := func(t scalar.Type) bool {
		return !slices.ContainsFunc(texts, func(text *string) bool {
			_, ok := parse(t, text)
			return !ok
		})
	}
	for _, d := range declared {
		if d.Name == column && !d.Type.Kind.IsNested() && fits(d.Type) {
			return d.Type
		}
	}
	var spelt []string // leaving out both spellings of null
	onlyNulls := true
	for _, text := range texts {
		onlyNulls = onlyNulls && text == nil
		if text != nil && !strings.EqualFold(*text, duckDBNull) {
			spelt = append(spelt, *text)
		}
	}
	switch {
	case onlyNulls:
		return scalar.Type{Kind: scalar.Null}
	case len(spelt) == 0 || slices.Contains(spelt, ""):
		return scalar.Type{Kind: scalar.String}
	case !slices.ContainsFunc(spelt, func(text string) bool { return !isPlainInteger(text) }):
		return scalar.Type{Kind: scalar.Int64}
	case fits(scalar.Type{Kind: scalar.Date32}):
		return scalar.Type{Kind: scalar.Date32}
	}
	return scalar.Type{Kind: scalar.String}
}

// isPlainInteger leaves out 007 and +49, which would not come back as they are.
func isPlainInteger(text string) bool {
	n, err := strconv.ParseInt(text, 10, 64)
	return err == nil && strconv.FormatInt(n, 10) == text
}

// parse returns nil for a null.
func parse(t scalar.Type, text *string) (v *scalar.Value, ok bool) {
	if text == nil {
		return nil, true
	}
	isText := t.Kind == scalar.String || t.Kind == scalar.Binary
	if !isText && (*text == "" || strings.EqualFold(*text, duckDBNull)) {
		return nil, true
	}
	spelling := *text
	if t.Kind == scalar.Boolean {
		spelling = strings.ToLower(spelling) // Python's True
	}
	value, err := t.Parse(spelling)
	if err != nil || !t.Holds(value) {
		return nil, false
	}
	return &value, true
}

// unescape keeps a name that was not escaped at all, such as 100%, or not as text.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil && utf8.ValidString(plain) {
		return plain
	}
	return text
}

// CanHold reports whether values of a type come back unchanged from a directory's name.
func CanHold(t scalar.Type) bool {
	return t.Kind == scalar.String || t.Kind == scalar.Boolean || t.Kind == scalar.Date32 || t.Kind == scalar.Date64 || t.Kind.IsInteger()
}

// Dir returns the directory, with its slash, for a column's value, or for null if v is nil.
func Dir(column contract.Column, v *scalar.Value) string {
	if v == nil {
		return escape(column.Name) + "=" + null + "/"
	}
	return escape(column.Name) + "=" + escape(column.Type.Format(*v)) + "/"
}

// escape leaves only what every file system and store takes. A first _ or . would
// hide a directory or spell null, and Windows drops a last dot. Visible text that
// is not ASCII stays, because Spark would decode each of its bytes as a character.
func escape(text string) string {
	var b strings.Builder
	for i := 0; i < len(text); {
		r, n := utf8.DecodeRuneInString(text[i:])
		inside := i > 0 && (r == '_' || r == '.' && i < len(text)-1)
		if inside || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r) || (n > 1 && unicode.IsGraphic(r)) {
			b.WriteRune(r)
		} else {
			for _, c := range []byte(text[i : i+n]) {
				fmt.Fprintf(&b, "%%%02X", c)
			}
		}
		i += n
	}
	return b.String()
}
