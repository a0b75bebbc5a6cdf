package app_test

import (
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

func TestAFieldIsReadWithoutItsSiblingsKey(t *testing.T) {
	w := newWorld(t)
	const place = `"type": "struct", "fields": [{"name": "city", "type": "string"},
		{"name": "street", "type": "string", "required": true, "key_id": "gone"}]`
	c := parseContract(`{"name": "id", "type": "int64"}, {"name": "addr", ` + place + `},
		{"name": "past", "type": "list", "items": {` + place + `}},
		{"name": "byName", "type": "map", "keys": {"type": "string"}, "values": {` + place + `}},
		{"name": "bySecret", "type": "map", "keys": {"type": "string", "key_id": "gone"}, "values": {"type": "int8"}}`)
	const bonn = `{"city": "Bonn", "street": "s"}`
	w.put("f", c, `{"id": 1, "addr": `+bonn+`, "past": [`+bonn+`, null], "byName": [{"key": "k", "value": `+bonn+`}],
		"bySecret": [{"key": "k", "value": 1}]} {"id": 2}`)
	w.reopen()
	w.intercept(func(call string) error {
		if call == "kms.Unwrap gone" {
			return ports.ErrDenied
		}
		return nil
	})

	fields := []string{"addr.city", "past.city", "byName.value.city"}
	w.expectRows("f", app.ReadOptions{Columns: fields}, lines(
		`{"addr":{"city":"Bonn"},"byName":[{"key":"k","value":{"city":"Bonn"}}],"past":[{"city":"Bonn"},null]}`,
		`{"addr":null,"byName":null,"past":null}`))
	w.expectRows("f", app.ReadOptions{Columns: []string{"id"}, Where: "addr.city = 'Bonn'"}, lines(`{"id":1}`))
	w.expectRows("f", app.ReadOptions{Columns: []string{"past.element.city"}, Where: "id = 1", NoVerify: true},
		lines(`{"past":[{"city":"Bonn"},null]}`))
	if w.count("kms.Unwrap gone") != 0 {
		t.Error("a key was asked for that no wanted field has")
	}

	const kept = `{"city":"Bonn","street":null}`
	w.expectRows("f", app.ReadOptions{NullOnDenied: true, Where: "addr.city = 'Bonn'"}, lines(
		`{"addr":`+kept+`,"byName":[{"key":"k","value":`+kept+`}],"bySecret":null,"id":1,"past":[`+kept+`,null]}`))

	_, err := w.get("f", app.ReadOptions{Columns: []string{"addr.street"}})
	expectError(t, err, ports.ErrDenied)
	_, err = w.get("f", app.ReadOptions{Columns: []string{"addr.zip"}})
	expectError(t, err, ports.ErrInvalid, `no column "addr.zip"`)
}

func TestAColumnWithADotWinsOverAField(t *testing.T) {
	w := newWorld(t)
	w.put("f", parseContract(`{"name": "a.b", "type": "int8"},
		{"name": "a", "type": "struct", "fields": [{"name": "b", "type": "int8"}, {"name": "c", "type": "int8"}]}`),
		`{"a.b": 1, "a": {"b": 2, "c": 3}}`)
	w.expectRows("f", app.ReadOptions{Columns: []string{"a.b", "a.c"}}, lines(`{"a":{"c":3},"a.b":1}`))
}

func TestAFieldKeepsItsMask(t *testing.T) {
	w := peopleWorld(t)
	opts := app.ReadOptions{Token: token("analyst"), Columns: []string{"home.zip", "home.city"}, Where: "id = 1"}
	w.expectRows("", opts, lines(`{"home":{"city":"Bonn","zip":"***"}}`))
	opts.Columns, opts.Where = []string{"home.city"}, "home.zip = '53111'"
	w.expectRows("", opts, "")
}

func TestARedactedFieldIsTheSameWithoutItsSiblings(t *testing.T) {
	w := peopleWorld(t)
	opts := app.ReadOptions{Token: token("analyst"), Columns: []string{"home.zip"}, Where: "id = 1"}
	w.expectRows("", opts, lines(`{"home":{"zip":"***"}}`))
	opts = app.ReadOptions{Token: token("analyst"), Columns: []string{"id"}, Where: "id = 1 AND home.zip IS NOT NULL"}
	w.expectRows("", opts, lines(`{"id":1}`))
}
