package app_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/ports"
)

var contacts = parseContract(`{"name": "id", "type": "int64"}, {"name": "email", "type": "string", "tags": ["pii"]}`)

const (
	seesAll    = `"tag_masks": {"*": "PLAINTEXT"}`
	domainOnly = `{"column_masks": {"email": "EMAIL_DOMAIN"}}`
	annInFull  = `{"email":"ann@example.org","id":1}` + "\n"
	annMasked  = `{"email":"***@example.org","id":1}` + "\n"
)

// companyWorld has the same row in each of some files.
func companyWorld(t *testing.T, names ...string) *world {
	w := newWorld(t, governed)
	for _, name := range names {
		w.put(name, contacts, annInFull)
	}
	return w
}

// governHere writes the world's directory in place of each ~.
func (w *world) governHere(principals string) {
	w.t.Helper()
	w.govern(strings.ReplaceAll(principals, "~", filepath.ToSlash(w.dir)))
}

func (w *world) symlink(name, target string) {
	w.t.Helper()
	if err := os.Symlink(w.path(target), w.path(name)); err != nil {
		w.t.Skip("no symbolic links here:", err)
	}
}

func readAs(principals ...string) app.ReadOptions {
	return app.ReadOptions{Token: token(principals...)}
}

func (w *world) expectOutside(name string, opts app.ReadOptions, says string) {
	w.t.Helper()
	_, err := w.get(name, opts)
	expectError(w.t, err, access.ErrOutside, says)
	expectError(w.t, err, ports.ErrDenied)
	if got := w.outcomes(); got[len(got)-1] != "read refused" {
		w.t.Errorf("reading %s left the records %q", name, got)
	}
}

func TestEachDatasetHasItsOwnRules(t *testing.T) {
	w := companyWorld(t, "staff/f", "sample/a", "sample/b", "sample/c")
	w.put("orders/country=DE/f", contacts, annInFull+`{"id": 0}`)
	w.put("orders/country=FR/f", contacts, annInFull)
	w.governHere(`"p": {"global_row_filters": ["id > 0"], "column_masks": {"email": "HASH"}, "sampling_cap": 2,
		"datasets": {
			"~/staff": {},
			"~/orders/": {"global_row_filters": ["country = 'DE'"], "column_masks": {"EMAIL": "EMAIL_DOMAIN"}},
			"~/sample/": {"column_masks": {"email": "PLAINTEXT"}, "sampling_cap": 3}}}`)
	w.expectRows("staff/", readAs("p"), lines(`{"email":"`+hashOf("ann@example.org")+`","id":1}`))
	w.expectRows("orders", readAs("p"), lines(`{"country":"DE","email":"***@example.org","id":1}`))
	w.expectRows("sample", readAs("p"), annInFull+annInFull)
	_, err := w.get("orders/country=FR/f", readAs("p"))
	expectError(t, err, ports.ErrDenied, `no column "country"`)
}

func TestALocationWithNoEntryIsNotTouched(t *testing.T) {
	w := companyWorld(t, "orders/f", "orders_eu/f", "staff/f")
	w.governHere(`"p": {"datasets": {"~/orders": {}}}, "nobody": {"datasets": {}}`)
	w.reopen(governed)
	w.calls = nil
	for _, name := range []string{"", "orders_eu", "staff/f", "orders/../staff/", "absent"} {
		w.expectOutside(name, readAs("p"), "has no entry")
	}
	w.expectOutside("orders", readAs("nobody"), "has no entry")
	if w.count("store.")+w.count("kms.") != 0 {
		t.Errorf("the calls were %q", w.calls)
	}
}

func TestAParentIsNoWayRoundALongerEntry(t *testing.T) {
	w := companyWorld(t, "lake/open/f", "lake/vip/f", "other/f", "other/inbox/f")
	w.governHere(`"p": {` + seesAll + `, "datasets": {
		"~/lake/": {}, "~/lake/vip/": ` + domainOnly + `, "~/other/": {}, "~/other/inbox/": {"write": true}}}`)
	w.expectRows("lake/open", readAs("p"), annInFull)
	w.expectRows("lake/open/../vip/f", readAs("p"), annMasked)
	w.expectRows("other", readAs("p"), annInFull+annInFull)
	w.expectOutside("lake", readAs("p"), "has other rules")
	w.expectOutside("lake/", app.ReadOptions{Token: token("p"), AsFiles: true}, "has other rules")
}

func TestALinkIsNoWayRoundAnEntry(t *testing.T) {
	w := companyWorld(t, "lake/a/f", "lake/b/f", "lake/vip/f", "staff/f")
	w.symlink("lake/shortcut", "lake/vip")
	w.symlink("lake/a/vip", "lake/vip/f")
	w.symlink("lake/b/staff", "staff/f")
	w.symlink("lake/vip/_out", "lake/a")
	w.symlink("mount", "lake")
	for _, lake := range []string{"~/lake/", "~/mount/"} {
		w.governHere(`"p": {` + seesAll + `, "datasets": {"` + lake + `": {}, "` + lake + `vip": ` + domainOnly + `}}`)
		for _, name := range []string{"lake/shortcut/f", "lake/a/vip", "mount/vip", "lake/vip"} {
			w.expectRows(name, readAs("p"), annMasked)
		}
		w.expectOutside("lake/a", readAs("p"), "has other rules")
		for _, name := range []string{"b", "b/staff", "vip/_out/f"} {
			w.expectOutside(lake[2:]+name, readAs("p"), "symbolic link")
		}
	}
}

func TestALogIsNoWayRoundAnEntry(t *testing.T) {
	w := companyWorld(t, "t/f", "t/vip/f", "staff/f")
	w.governHere(`"p": {` + seesAll + `, "datasets": {"~/t/": {}, "~/t/vip/": ` + domainOnly + `}}`)
	log := &handLog{w: w}
	log.declare(contacts, "", logAdd("f", `{}`, ""))
	staff := must(ports.ParseLocation(w.path("staff/f"), "")).String()
	for path, want := range map[string]error{
		"vip/f": access.ErrOutside, "%76ip/f": access.ErrOutside,
		"../staff/f": ports.ErrInvalid, staff: ports.ErrInvalid,
	} {
		log.commit(logAdd(path, `{}`, ""))
		older := app.ReadOptions{Token: token("p"), AtVersion: new(int64(log.version - 1))}
		expectError(t, errorOf(w.get("t", readAs("p"))), want)
		log.commit(logRemove(path))
		expectError(t, errorOf(w.get("t", older)), want)
		w.expectRows("t", readAs("p"), annInFull)
	}
}

func TestOnlyPrincipalsThatMayReadThereAreChosenAmong(t *testing.T) {
	w := companyWorld(t, "orders/f", "staff/f", "both/f", "neither/f")
	w.governHere(`"sales": {"datasets": {"~/orders/": ` + domainOnly + `, "~/both/": {}}},
		"hr": {` + seesAll + `, "datasets": {"~/staff/": {}, "~/both/": {}}}`)
	w.expectRows("orders", readAs("sales", "hr"), annMasked)
	w.expectRows("staff", readAs("sales", "hr"), annInFull)
	if got := w.records[len(w.records)-1].Principal; got != "hr" {
		t.Errorf("the record names %q", got)
	}
	w.expectRows("both", app.ReadOptions{Token: token("sales", "hr"), Role: "hr"}, annInFull)
	w.expectOutside("orders", app.ReadOptions{Token: token("sales", "hr"), Role: "hr"}, "has no entry")
	for name, says := range map[string]string{"both": "several", "neither": "none of"} {
		_, err := w.get(name, readAs("sales", "hr"))
		expectError(t, err, ports.ErrDenied, says)
		if strings.Contains(err.Error(), filepath.ToSlash(w.dir)) {
			t.Errorf("%q names a location", err)
		}
	}
}

func TestAnEncryptedSourceIsHeldToItsEntry(t *testing.T) {
	w := companyWorld(t, "lake/open/f", "lake/vip/f", "staff/f")
	w.governHere(`"p": {` + seesAll + `, "datasets": {"~/lake/": {}, "~/lake/vip/": ` + domainOnly + `}}`)
	for name, want := range map[string]error{
		"lake/open/f": nil, "lake/vip/f": ports.ErrDenied, "lake": access.ErrOutside, "staff/f": access.ErrOutside,
	} {
		src := app.Source{URI: w.path(name), Token: token("p")}
		_, err := w.WriteFrom(t.Context(), src, w.path("_copy"), app.WriteOptions{Contract: contacts})
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestAnErasureIsHeldToEachFilesEntry(t *testing.T) {
	w := companyWorld(t, "lake/open/f", "lake/vip/f", "staff/f")
	w.governHere(`"p": {` + seesAll + `, "datasets": {"~/lake/": {}, "~/lake/vip/": ` + domainOnly + `}}`)
	w.reopen(governed, w.erasable)
	before := w.files()
	opts := app.EraseOptions{Where: "id = 1", Suppress: true, Token: token("p")}
	for name, says := range map[string]string{
		"staff": "no entry", "": "no entry", "lake": "masked", "lake/vip": "masked",
	} {
		expectError(t, errorOf(w.erase(name, opts)), ports.ErrDenied, says)
	}
	if !slices.Equal(before, w.files()) {
		t.Errorf("the files are now %q", w.files())
	}
	w.expectErased("lake/open", opts, 1)
	w.expectRows("lake/vip", readAs("p"), annMasked)
}
