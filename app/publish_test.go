package app_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// The world's registry has only the methods of the port, as a plugin's has.
func TestAnyRegistryRefusesAndKeeps(t *testing.T) {
	w := newWorld(t, func(c *app.Config) { c.RefuseBreaking = true })
	tagged := parseContract(`{"name": "a", "type": "string", "tags": ["pii"]}`)
	bare := parseContract(`{"name": "a", "type": "string"}`)
	must(w.PublishContract(t.Context(), tagged, w.path("lake")))

	for _, target := range []string{w.path("lake"), w.path("lake") + "/", w.path("lake/below")} {
		refused, err := w.PublishContractWith(t.Context(), bare, app.PublishOptions{Target: target})
		expectError(t, err, app.ErrBreaking, "stops being encrypted")
		if len(refused.Changes) != 2 || must(w.Contract(t.Context(), target)).Columns[0].Tags == nil {
			t.Errorf("%s: got %+v", target, refused)
		}
	}

	opts := app.PublishOptions{Target: w.path("lake"), AllowBreaking: true}
	published := must(w.PublishContractWith(t.Context(), bare, opts))
	kept := must(w.Contract(t.Context(), published.Kept))
	if diff := cmp.Diff(tagged, kept); diff != "" || !published.Breaking {
		t.Errorf("got %+v: %s", published, diff)
	}
	if _, err := w.Contracts(t.Context()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
	w.reopen(func(c *app.Config) { c.Registry = w.registry })
	if listed := must(w.Contracts(t.Context())); len(listed) != 1 || listed[0].Target != published.Target {
		t.Errorf("got %+v", listed)
	}
}

func TestNothingIsPublishedOverWhatCannotBeFetched(t *testing.T) {
	w := newWorld(t)
	must(w.PublishContract(t.Context(), users, w.dir))
	w.intercept(func(call string) error {
		if strings.HasPrefix(call, "registry") {
			return ports.ErrUnavailable
		}
		return nil
	})
	_, err := w.PublishContract(t.Context(), parseContract(`{"name": "a", "type": "string"}`), w.dir)
	expectError(t, err, ports.ErrUnavailable)
}

func TestADraftKeepsWhatOurFilesSay(t *testing.T) {
	const protected = `
		{"name": "email", "type": "string", "tags": ["pii", "contact"]},
		{"name": "note", "type": "string", "encrypt": true},
		{"name": "pay", "type": "int64", "key_id": "hr"},
		{"name": "team", "type": "string", "tags": ["internal"]},
		{"name": "phones", "type": "list", "tags": ["pii"], "items": {"type": "string"}},
		{"name": "m", "type": "map", "tags": ["x"], "keys": {"type": "string"},
			"values": {"type": "int8", "encrypt": true}}`
	w := newWorld(t)
	w.put("d/a", parseContract(protected+`, {"name": "id", "type": "int64"}`), `{"id": 1}`)
	w.put("d/b", parseContract(`{"name": "note", "type": "string"}`), `{"note": "n"}`)
	want := parseContract(protected + `, {"name": "id", "type": "int64", "tags": ["UNCLASSIFIED_TODO"]}`)
	draft := must(w.GenerateContract(t.Context(), app.Source{URI: w.path("d") + "/"}))
	want.Name, want.Version, want.Target = draft.Name, draft.Version, draft.Target
	if diff := cmp.Diff(string(must(want.MarshalJSON())), string(must(draft.MarshalJSON()))); diff != "" {
		t.Error(diff)
	}
}
