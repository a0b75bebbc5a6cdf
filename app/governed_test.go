package app_test

import (
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/app/internal/arrowtest"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// signedOK accepts the tokens that token makes.
type signedOK struct{}

func (signedOK) Verify(_ context.Context, token string) ([]byte, error) {
	if parts := strings.Split(token, "."); len(parts) == 3 && parts[2] == "ok" {
		return base64.RawURLEncoding.DecodeString(parts[1])
	}
	return nil, ports.Errorf(ports.ErrDenied, "the token does not verify")
}

func token(groups ...string) string {
	claims := fmt.Sprintf(`{"sub": "reader", "realm_access": {"roles": ["%s"]}}`, strings.Join(groups, `", "`))
	return "eyJhbGciOiJSUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".ok"
}

const hashSecret = "0123456789abcdef"

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(hashSecret))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func governed(c *app.Config) {
	c.Verifier, c.HashSecret, c.RowGroupBytes = signedOK{}, []byte(hashSecret), 16
}

func (w *world) govern(principals string) {
	w.t.Helper()
	if err := w.PublishPolicy(w.t.Context(), must(policy.Parse([]byte(`{"principals": {`+principals+`}}`)))); err != nil {
		w.t.Fatal(err)
	}
}

var people = parseContract(`{"name": "id", "type": "int64", "required": true},
	{"name": "email", "type": "string", "tags": ["pii"]}, {"name": "salary", "type": "int32", "required": true, "key_id": "hr"},
	{"name": "home", "type": "struct", "fields": [{"name": "city", "type": "string"}, {"name": "zip", "type": "string", "tags": ["pii", "location"]}]}`)

func peopleWorld(t *testing.T) *world {
	w := newWorld(t, governed)
	w.put("country=DE/f", people, `{"id": 1, "email": "a@x", "salary": 10, "home": {"city": "Bonn", "zip": "53111"}} {"id": 2, "salary": 20}`)
	w.put("country=FR/f", people, `{"id": 3, "email": "c@x", "salary": 30, "home": {"city": "Nice"}}`)
	w.govern(`"admin": {"tag_masks": {"*": "PLAINTEXT"}},
		"analyst": {"global_row_filters": ["country = 'DE'"], "selective_row_filters": ["absent = 1"], "column_masks": {"EMAIL": "HASH"}, "tag_masks": {"pii": "REDACT", "location": "PLAINTEXT"}},
		"intern": {"global_row_filters": ["salary >= 20"], "column_masks": {"*": "REDACT", "id": "PLAINTEXT"}, "sampling_cap": 1},
		"auditor": {"global_row_filters": ["absent = 1"]}`)
	return w
}

func TestEachPrincipalSeesItsOwn(t *testing.T) {
	w := peopleWorld(t)
	var wg sync.WaitGroup
	for role, want := range map[string]string{
		"admin": lines(`{"country":"DE","email":"a@x","home":{"city":"Bonn","zip":"53111"},"id":1,"salary":10}`, `{"country":"DE","email":null,"home":null,"id":2,"salary":20}`,
			`{"country":"FR","email":"c@x","home":{"city":"Nice","zip":null},"id":3,"salary":30}`),
		"analyst": lines(`{"country":"DE","email":"`+hashOf("a@x")+`","home":{"city":"Bonn","zip":"***"},"id":1,"salary":null}`, `{"country":"DE","email":null,"home":null,"id":2,"salary":null}`),
		"intern":  lines(`{"country":"***","email":"***","home":null,"id":2,"salary":null}`),
	} {
		for range 5 {
			wg.Go(func() { w.expectRows("", app.ReadOptions{Token: token(role, "other")}, want) })
		}
	}
	wg.Wait()
}

func TestARedactedColumnIsNotUnwrapped(t *testing.T) {
	w := peopleWorld(t)
	must(w.get("", app.ReadOptions{UserContext: "Bearer " + token("analyst"), Purpose: "study"}))
	last := w.records[len(w.records)-1]
	if want := map[string]string{"email": "HASH", "salary": "REDACT", "home.zip": "REDACT"}; w.count("kms.Unwrap hr") != 0 ||
		!reflect.DeepEqual(last.Masks, want) || last.Principal != "analyst" || last.Identity != "reader" || !last.Verified || last.Purpose != "study" {
		t.Errorf("%d unwraps, and the record %+v", w.count("kms.Unwrap hr"), last)
	}
}

func TestRefusedReadsTouchNothing(t *testing.T) {
	w := peopleWorld(t)
	w.calls = nil
	for says, opts := range map[string]app.ReadOptions{
		"needs a token":     {},
		"does not verify":   {Token: token("admin") + "x"},
		"not verify":        {Token: " "},
		"none of":           {Token: token("other")},
		"several":           {Token: token("admin", "intern")},
		`role "admin"`:      {Token: token("intern"), Role: "admin"},
		"without verifying": {Token: token("admin"), NoVerify: true},
	} {
		_, err := w.get("", opts)
		expectError(t, err, ports.ErrDenied, says)
		if got := w.outcomes(); w.count("kms.Unwrap")+w.count("store.Read") != 0 || got[len(got)-1] != "read refused" {
			t.Errorf("%s: calls %q, records %q", says, w.calls, got)
		}
	}
	_, err := w.get("", app.ReadOptions{Token: token("auditor", "admin"), Role: "auditor"})
	expectError(t, err, ports.ErrDenied, `no column "absent"`)
	w.reopen(governed, func(c *app.Config) { c.HashSecret = nil })
	_, err = w.get("", app.ReadOptions{Token: token("analyst")})
	expectError(t, err, ports.ErrInvalid, "HOLONOMY_HASH_SECRET")
	w.reopen()
	_, err = w.get("", app.ReadOptions{Token: token("admin")})
	expectError(t, err, ports.ErrDenied, "auth.issuer")
}

func TestAFilterCannotProbeWhatIsHidden(t *testing.T) {
	w := peopleWorld(t)
	for _, tc := range []struct{ role, hit, miss string }{
		{"analyst", "email = 'a@x'", "email = 'zzz'"},
		{"analyst", "salary = 10 OR home.zip = '53111'", "salary = 999 OR home.zip = 'z'"},
		{"intern", "country = 'FR'", "country = 'XX'"},
		{"intern", "home IS NOT NULL", "email IS NULL"},
	} {
		w.reopen(governed)
		hitRows, hit := w.cost("", app.ReadOptions{Token: token(tc.role), Where: tc.hit})
		w.reopen(governed)
		missRows, miss := w.cost("", app.ReadOptions{Token: token(tc.role), Where: tc.miss})
		if hitRows != 0 || missRows != 0 || hit != miss {
			t.Errorf("%s: %d rows for %+v, against %d for %+v", tc.hit, hitRows, hit, missRows, miss)
		}
	}
	w.expectRows("", app.ReadOptions{Token: token("analyst"), Columns: []string{"id"}, Where: "email = '" + hashOf("a@x") + "'"}, lines(`{"id":1}`))
}

func TestAMaskedSourceIsRefused(t *testing.T) {
	w := peopleWorld(t)
	src, opts := app.Source{URI: w.path("country=DE/f")}, app.WriteOptions{Contract: people}
	for _, role := range []string{"", "intern"} {
		src.Token = token(role)
		_, err := w.WriteFrom(t.Context(), src, w.path("_copy"), opts)
		expectError(t, err, ports.ErrDenied)
	}
	src.Token = token("admin")
	if r := must(w.WriteFrom(t.Context(), src, w.path("_copy"), opts)); r.Rows != 2 {
		t.Errorf("got %+v", r)
	}
	// A plaintext source is no governed read.
	w.put("_plain", parseContract(`{"name": "id", "type": "int64"}, {"name": "salary", "type": "int32"}`), `{"id": 1, "salary": 1}`)
	must(w.WriteFrom(t.Context(), app.Source{URI: w.path("_plain")}, w.path("_copy"), opts))
}

func TestADeniedKeyCanBeReadAsNulls(t *testing.T) {
	w := peopleWorld(t)
	failure := ports.ErrDenied
	w.intercept(func(call string) error { return map[string]error{"kms.Unwrap hr": failure}[call] })
	opts := app.ReadOptions{Token: token("admin"), Columns: []string{"salary"}, Where: "salary IS NULL", NullOnDenied: true}
	w.expectRows("", opts, strings.Repeat(lines(`{"salary":null}`), 3))
	if w.count("kms.Unwrap hr") != 1 || !strings.Contains(w.warnings.String(), "read as nulls") {
		t.Errorf("%d unwraps, and warnings %s", w.count("kms.Unwrap hr"), &w.warnings)
	}
	_, err := w.get("", app.ReadOptions{Token: token("intern"), NullOnDenied: true}) // whose row filter needs the column
	expectError(t, err, ports.ErrDenied)
	failure = ports.ErrUnavailable
	_, err = w.get("", opts)
	expectError(t, err, ports.ErrUnavailable)
}

// TestHashesJoin also pins the texts that are hashed, on which users' stored hashes depend.
func TestHashesJoin(t *testing.T) {
	w := newWorld(t, governed)
	w.govern(`"a": {"tag_masks": {"*": "HASH"}}`)
	for _, tc := range [][3]string{
		{"int8", `-5`, "-5"}, {"decimal(30,4)", `"-5.0000"`, "-5"}, {"float32", `-5`, "-5"}, {"decimal(4,2)", `"1.50"`, "1.5"}, {"boolean", `true`, "true"},
		{"uint64", `"18446744073709551615"`, "18446744073709551615"}, {"binary", `"YWJj"`, "abc"}, {"date32", `1`, "1970-01-02"}, {"date64", `86400000`, "1970-01-02"},
		{"timestamp_s", `-1`, "1969-12-31T23:59:59"}, {"timestamp_ns", `-1500000000`, "1969-12-31T23:59:58.5"}, {"time_ms", `1500`, "00:00:01.5"}, {"duration_ms", `1500`, "1.5"},
		{"uuid", `"00112233-4455-6677-8899-aabbccddeeff"`, "00112233-4455-6677-8899-aabbccddeeff"},
	} {
		w.put("f", parseContract(`{"name": "v", "type": "`+tc[0]+`"}`), `{"v": `+tc[1]+`}`)
		w.expectRows("f", app.ReadOptions{Token: token("a")}, lines(`{"v":"`+hashOf(tc[2])+`"}`))
	}
}

// TestRandomMasks checks that any mix of masks on nested data gives valid
// batches, and that no encrypted leaf comes out as it went in.
func TestRandomMasks(t *testing.T) {
	for seed := range uint64(60) {
		w := newWorld(t, governed, func(c *app.Config) { c.RowGroupBytes = 0 })
		g := arrowtest.New(seed, w.mem)
		c := &contract.Contract{Name: "random", Columns: g.Columns(3, 3)}
		batch, values := g.Batch(c.Columns, 30)
		must(w.Write(t.Context(), batch, w.path("f"), app.WriteOptions{Contract: c}))
		g.Release()
		w.govern(`"a": {"tag_masks": {"pii": "` + []string{"HASH", "REDACT"}[seed%2] + `"}}`)
		rows := must(w.Read(t.Context(), w.path("f"), app.ReadOptions{Token: token("a")}))
		for rows.Next() {
			if err := array.ValidateRecordFull(rows.RecordBatch()); err != nil {
				t.Fatal(seed, err)
			}
			for i, column := range c.Columns {
				for row, got := range arrowtest.Values(rows.RecordBatch().Column(i)) {
					checkMasked(t, column, false, values[i][row], got)
				}
			}
		}
		if rows.Release(); rows.Err() != nil {
			t.Fatal(seed, rows.Err())
		}
	}
}

func checkMasked(t *testing.T, c contract.Column, tagged bool, stored, got any) {
	tagged = tagged || c.Tags != nil
	parts, nested := got.([]any)
	if !nested {
		text, _ := got.(string)
		if hidden := got == nil || text == "***" || len(text) == 64; !c.Type.Kind.IsNested() && ((tagged && !hidden) || (!tagged && got != stored)) {
			t.Errorf("%+v: %q came as %q", c, stored, got)
		}
		return
	}
	for i, part := range parts {
		child := c.Children[i%len(c.Children)]
		if c.Type.Name() == "map" {
			child = contract.Column{Children: c.Children}
		} else if c.Type.Name() == "list" {
			child = c.Children[0]
		}
		checkMasked(t, child, tagged, stored.([]any)[i], part)
	}
}

type highest struct{ n int64 }

func (h *highest) Advance(_ context.Context, _ string, n int64) (int64, error) {
	h.n = max(h.n, n)
	return h.n, nil
}

func TestOnlyTheNewestSignedPolicyIsAccepted(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	w := newWorld(t, func(c *app.Config) { c.PolicyKey, c.Sequences = key.Public().(ed25519.PublicKey), &highest{} })
	signed := func(text string) string { return string(must(policy.Parse([]byte(text))).Sign(key)) }
	try := func() (writeErr, readErr error) {
		_, writeErr = w.Write(t.Context(), batchOf(users, userRows), w.path("f"), app.WriteOptions{Contract: users})
		_, readErr = w.get("f", app.ReadOptions{})
		return writeErr, readErr
	}
	for _, tc := range [][2]string{
		{"", "there is no policy"},
		{signed(`{"sequence": 2}`), ""},
		{`{"sequence": 3}`, "not signed"},
		{strings.Replace(signed(`{"sequence": 3}`), `: 3`, `: 4`, 1), "altered"},
		{strings.Replace(signed(`{"sequence": 3}`), `sequence`, `sequel`, 1), "cannot be verified"},
		{signed(`{"sequence": 3, "expires_at": "2001-01-01T00:00:00Z"}`), "expired"},
		{signed(`{"sequence": 1}`), "an old one"},
		{signed(`{"sequence": 2}`), ""},
	} {
		if tc[0] != "" {
			if err := w.registry.PublishPolicy(t.Context(), []byte(tc[0])); err != nil {
				t.Fatal(err)
			}
		}
		if writeErr, readErr := try(); tc[1] != "" {
			expectError(t, writeErr, ports.ErrDenied, tc[1])
			expectError(t, readErr, ports.ErrDenied, tc[1])
		} else if writeErr != nil || readErr != nil {
			t.Fatal(writeErr, readErr)
		}
	}
}

func TestFilesThatDifferAreNoWayRoundThePolicy(t *testing.T) {
	w := newWorld(t, governed)
	w.put("y=1/f", parseContract(`{"name": "erased", "type": "string"}, {"name": "email", "type": "string", "encrypt": true}`), `{"email": "old"}`)
	w.put("y=2/f", parseContract(`{"name": "Erased", "type": "string"}, {"name": "email", "type": "string", "tags": ["pii"]}`), `{"Erased": "y", "email": "new"}`)
	w.govern(`"a": {"global_row_filters": ["erased IS NULL"], "tag_masks": {"pii": "REDACT", "*": "PLAINTEXT"}}`)
	for _, where := range []string{"", "y = 1"} {
		w.expectRows("", app.ReadOptions{Token: token("a"), Columns: []string{"email"}, Where: where}, lines(`{"email":"***"}`))
	}
}
