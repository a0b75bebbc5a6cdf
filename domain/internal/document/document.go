// Package document decodes the JSON and YAML documents that people write by hand.
//
// encoding/json accepts a repeated field and any letter case, so that
// {"tags": ["pii"], "Tags": []} would quietly leave a column in plaintext.
// Decode refuses both, and gives the line of every mistake.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/internal/charset"
)

// MaxBytes is the size of the largest document.
const MaxBytes = 16 << 20

const maxDepth = 200

// Text returns a document as UTF-8 with no byte order mark.
func Text(data []byte) ([]byte, error) {
	text, err := charset.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("it %w", err)
	}
	return text, nil
}

// readable is [Text] for a document that is within the limits.
func readable(data []byte) ([]byte, error) {
	data, err := Text(data)
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxBytes:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", MaxBytes>>20)
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty")
	case !utf8.Valid(data):
		return nil, errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return data, nil
}

// Decode fills the struct that into points to, from JSON.
func Decode(data []byte, into any) error {
	data, err := readable(data)
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	err = checkFields(dec, reflect.TypeOf(into), 0)
	offset := dec.InputOffset()
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, err = e.Offset, fmt.Errorf("%s must be %s", subject(e.Field), describe(e.Type))
	} else if _, ok := errors.AsType[*json.SyntaxError](err); ok || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		// Only Unmarshal counts the offset from the start of the document.
		if e, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
			offset, err = e.Offset, fmt.Errorf("it is not valid JSON: %w", e)
		}
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:offset], []byte("\n")), err)
	}
	return nil
}

// Has reports whether data is a JSON object with any of the named fields.
func Has(data []byte, names ...string) bool {
	var fields map[string]json.RawMessage
	data, err := Text(data)
	if err != nil || len(data) > MaxBytes || json.Unmarshal(data, &fields) != nil {
		return false
	}
	return slices.ContainsFunc(names, func(name string) bool { return fields[name] != nil })
}

// checkFields reads one value, and compares its objects' fields with t.
func checkFields(dec *json.Decoder, t reflect.Type, depth int) error {
	token, err := dec.Token()
	open, isDelim := token.(json.Delim)
	if err != nil || !isDelim {
		return err
	}
	if depth > maxDepth {
		return fmt.Errorf("it is nested more than %d deep", maxDepth)
	}
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	seen := map[string]bool{}
	for dec.More() {
		inner := reflect.TypeFor[any]()
		if t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
			inner = t.Elem()
		}
		if open == '{' {
			if token, err = dec.Token(); err != nil {
				return err
			}
			name, _ := token.(string)
			if seen[name] {
				return fmt.Errorf("field %q is given twice; keep one", name)
			}
			seen[name] = true
			if t.Kind() == reflect.Struct {
				if inner, err = fieldType(t, name); err != nil {
					return err
				}
			}
		}
		if err := checkFields(dec, inner, depth+1); err != nil {
			return err
		}
	}
	_, err = dec.Token()
	return err
}

func fieldType(t reflect.Type, name string) (reflect.Type, error) {
	var known []string
	for f := range t.Fields() {
		tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if tag == name {
			return f.Type, nil
		}
		known = append(known, tag)
	}
	return nil, fmt.Errorf("unknown field %q; the fields here are %s", name, strings.Join(known, ", "))
}

func subject(field string) string {
	if field == "" {
		return "the document"
	}
	return fmt.Sprintf("%q", field[strings.LastIndex(field, ".")+1:])
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text in double quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list in [ ]"
	case reflect.Struct, reflect.Map:
		return "an object in { }"
	}
	return "a whole number"
}
