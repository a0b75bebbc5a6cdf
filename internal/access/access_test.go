package access

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/filter"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var people = must(contract.Parse([]byte(`{"name": "people", "columns": [
	{"name": "id", "type": "int64", "required": true},
	{"name": "country", "type": "string"},
	{"name": "email", "type": "string", "tags": ["pii"]},
	{"name": "salary", "type": "int32", "key_id": "hr"}]}`)))

var (
	keys   = KeySettings{KeyID: "main", FooterKeyID: "footer"}
	onDisk = ports.Location{Scheme: "file", Path: "/t"}
	remote = ports.Location{Scheme: "s3", Host: "lake", Path: "/t"}
)

func policyOf(text string) *policy.Policy { return must(policy.Parse([]byte(text))) }

// grantOf authorizes the one principal of a policy.
func grantOf(principal string, forWrite bool) Grant {
	p := policyOf(`{"principals": {"p": ` + principal + `}}`)
	return must(Authorize(p, Reader{Verified: true, Principals: []string{"p"}, ForWrite: forWrite}))
}

func protected(t *testing.T, c *contract.Contract) Protection {
	t.Helper()
	p, _, err := Protect(c, nil, keys, onDisk)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// peopleFile is as a write leaves it.
func peopleFile(t *testing.T) File {
	f := File{Signed: true}
	for _, l := range protected(t, people).Leaves {
		f.Leaves = append(f.Leaves, Leaf{Path: l.Path, Tags: l.Tags, Encrypted: l.Encrypted, KeyID: l.MasterKeyID})
	}
	return f
}

func viewOf(g Grant, q Query, files ...File) (*View, error) {
	s := NewSurvey(g)
	for i, f := range files {
		s.Add(fmt.Sprint(i), f, people.Columns, 10)
	}
	return s.View(q)
}

func TestWhoIsAuthorized(t *testing.T) {
	governing := policyOf(`{"principals": {"analyst": {}}}`)
	analyst := []string{"analyst"}
	for name, c := range map[string]struct {
		policy    *policy.Policy
		reader    Reader
		principal string
		err       error
	}{
		"no policy":         {},
		"a role, no policy": {reader: Reader{Role: "admin"}, err: ports.ErrDenied},
		"a principal":       {governing, Reader{Verified: true, Principals: analyst}, "analyst", nil},
		"not verified":      {governing, Reader{Principals: analyst}, "", ports.ErrDenied},
		"a stranger":        {governing, Reader{Verified: true, Principals: []string{"x"}}, "", ports.ErrDenied},
		"no keys": {
			governing, Reader{Verified: true, Principals: analyst, NoVerify: true}, "", ports.ErrDenied,
		},
	} {
		g, err := Authorize(c.policy, c.reader)
		if !errors.Is(err, c.err) {
			t.Errorf("%s: got %v", name, err)
		}
		isFree := c.principal == ""
		if err == nil && (g.Principal() != c.principal || g.MayChooseFiles() != isFree || g.MaySampleRows() != isFree) {
			t.Errorf("%s: got %+v", name, g)
		}
	}
}

func TestTheLowerOfLimitAndCapApplies(t *testing.T) {
	g := grantOf(`{"sampling_cap": 5}`, false)
	for _, c := range []struct {
		asked  *int64
		want   int64
		capped bool
	}{{nil, 5, true}, {new(int64(6)), 5, true}, {new(int64(5)), 5, false}, {new(int64(0)), 0, false}} {
		if got, capped := g.Limit(c.asked); *got != c.want || capped != c.capped {
			t.Errorf("got %d, %t, want %+v", *got, capped, c)
		}
	}
}

func TestWhichFilesAreAdmitted(t *testing.T) {
	plain := func(name string, tags ...string) []Leaf { return []Leaf{{Path: contract.Path{name}, Tags: tags}} }
	p := policyOf(`{"encryption": {"required_columns": ["ssn"]}}`)
	for name, c := range map[string]struct {
		file    File
		refused bool
	}{
		"as written":               {peopleFile(t), false},
		"ordinary Parquet":         {File{Leaves: plain("email")}, false},
		"against its own tags":     {File{Leaves: plain("email", "pii")}, true},
		"against the policy":       {File{Leaves: plain("ssn")}, true},
		"against the contract":     {File{Leaves: plain("salary"), Signed: true, Registered: people}, true},
		"in another letter case":   {File{Leaves: plain("EMAIL"), Signed: true, Registered: people}, true},
		"unsigned, but registered": {File{Leaves: plain("id"), Registered: people}, true},
	} {
		excused, err := must(Authorize(p, Reader{})).Admit(c.file)
		if excused != nil || errors.Is(err, ErrUnprotected) != c.refused || (err != nil) != c.refused {
			t.Errorf("%s: got %v, %v", name, excused, err)
		}
		excused, err = PlaintextSource(p).Admit(c.file)
		if (excused != nil) != (c.refused && !c.file.Signed) || (err != nil) != (c.refused && c.file.Signed) {
			t.Errorf("%s, as a source: got %v, %v", name, excused, err)
		}
	}
}

func TestWhatAViewMasksAndFetches(t *testing.T) {
	for _, c := range []struct{ principal, columns, where, masks, fetched string }{
		{`{}`, "", "", "map[email:REDACT salary:REDACT]", "id country"},
		{`{"tag_masks": {"*": "PLAINTEXT"}}`, "salary", "", "map[]", "salary"},
		{`{"tag_masks": {"pii": "HASH"}}`, "email", "", "map[email:HASH]", "email"},
		{`{"tag_masks": {"pii": "HASH"}}`, "id", "email = 'a'", "map[email:HASH]", "id email"},
		{`{}`, "id", "salary > 1", "map[salary:REDACT]", "id"},
		{`{"global_row_filters": ["salary > 1"]}`, "id", "", "map[salary:REDACT]", "id salary"},
		{`{"selective_row_filters": ["absent = 1"]}`, "id", "", "map[]", "id"},
	} {
		q := Query{Columns: strings.Fields(c.columns)}
		if c.where != "" {
			q.Where = must(filter.Parse(c.where))
		}
		v := must(viewOf(grantOf(c.principal, false), q, peopleFile(t)))
		var fetched []string
		for _, leaf := range contract.Leaves(people.Columns) {
			if v.Needs(leaf.Path) {
				fetched = append(fetched, leaf.Path.String())
			}
		}
		if fmt.Sprint(v.MaskNames()) != c.masks || strings.Join(fetched, " ") != c.fetched {
			t.Errorf("%+v: got %v, and %q fetched", c, v.MaskNames(), fetched)
		}
		if c.columns != "" && (len(v.Shown) != 1 || v.Shown[0].Name != c.columns) {
			t.Errorf("%+v: %v is shown", c, v.Shown)
		}
	}
}

func TestTagsThatCannotBeTrustedOnlyHideMore(t *testing.T) {
	g := grantOf(`{"tag_masks": {"open": "PLAINTEXT", "*": "REDACT"}}`, false)
	tagged := func(signed bool, tags ...string) File {
		return File{Signed: signed, Leaves: []Leaf{{Path: contract.Path{"country"}, Tags: tags}}}
	}
	for name, c := range map[string]struct {
		files []File
		want  string
	}{
		"signed":          {[]File{tagged(true, "open")}, ""},
		"unsigned":        {[]File{tagged(false, "open")}, "REDACT"},
		"strictest first": {[]File{tagged(true), tagged(true, "open")}, "REDACT"},
		"strictest last":  {[]File{tagged(true, "open"), tagged(true)}, "REDACT"},
	} {
		if got := must(viewOf(g, Query{}, c.files...)).MaskNames()["country"]; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestViewsThatAreRefused(t *testing.T) {
	const all = `"tag_masks": {"*": "PLAINTEXT"}`
	noKeys := must(Authorize(nil, Reader{NoVerify: true}))
	for name, c := range map[string]struct {
		grant   Grant
		columns string
		want    error
	}{
		"no such column":       {noKeys, "absent", ports.ErrInvalid},
		"a column twice":       {noKeys, "id id", ports.ErrInvalid},
		"no key for a column":  {noKeys, "email", ports.ErrDenied},
		"no key, none needed":  {noKeys, "", nil},
		"a short secret":       {grantOf(`{"tag_masks": {"pii": "HASH"}}`, false), "", ports.ErrInvalid},
		"a filter with no aim": {grantOf(`{"global_row_filters": ["absent = 1"]}`, false), "", ports.ErrDenied},
		"a masked source":      {grantOf(`{}`, true), "", ports.ErrDenied},
		"a filtered source":    {grantOf(`{"global_row_filters": ["id = 1"], `+all+`}`, true), "", ports.ErrDenied},
		"a capped source":      {grantOf(`{"sampling_cap": 9, `+all+`}`, true), "", ports.ErrDenied},
		"a whole source":       {grantOf(`{"sampling_cap": 10, `+all+`}`, true), "", nil},
	} {
		v, err := viewOf(c.grant, Query{Columns: strings.Fields(c.columns)}, peopleFile(t))
		if err == nil {
			err = v.Check([]byte("fifteen bytes.."))
		}
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestHiddenValuesDecideNothingThatCanBeSeen(t *testing.T) {
	g := grantOf(`{"global_row_filters": ["salary > 1"], "column_masks": {"country": "HASH", "*": "PLAINTEXT"}}`, false)
	v := must(viewOf(g, Query{NullOnDenied: true}, peopleFile(t)))
	for column, want := range map[string]bool{"id": false, "country": true, "email": true} {
		if v.HidesStatistics(contract.Path{column}, false) != want || !v.HidesStatistics(contract.Path{column}, true) {
			t.Errorf("the statistics of %s: want hidden %t, and always under an encrypted footer", column, want)
		}
	}
	email, salary := contract.Path{"email"}, contract.Path{"salary"}
	if !v.ReadsAsNulls(email, ports.ErrDenied) || v.ReadsAsNulls(email, ports.ErrCorrupt) {
		t.Error("only a denied key may give nulls")
	}
	if v.ReadsAsNulls(salary, ports.ErrDenied) {
		t.Error("the policy's filter would test nulls")
	}
}

func TestWhichKeysAWriteUses(t *testing.T) {
	local := keys
	local.LocalTargetsOnly = true
	for name, c := range map[string]struct {
		keys   KeySettings
		target ports.Location
		want   []string
	}{
		"remote":             {keys, remote, []string{"main", "hr", "footer"}},
		"no KMS, on disk":    {local, onDisk, []string{"main", "hr", "footer"}},
		"no KMS, and remote": {local, remote, nil},
		"no master key":      {KeySettings{FooterKeyID: "footer"}, onDisk, nil},
		"no footer key":      {KeySettings{KeyID: "main"}, onDisk, nil},
	} {
		p, _, err := Protect(people, nil, c.keys, c.target)
		if diff := cmp.Diff(c.want, p.KeyIDs()); diff != "" || errors.Is(err, ports.ErrInvalid) != (c.want == nil) {
			t.Errorf("%s: got %v\n%s", name, err, diff)
		}
	}
}

func TestARewriteKeepsColumnsEncrypted(t *testing.T) {
	p := protected(t, people)
	for _, c := range []struct {
		column, key, released string
		warns                 bool
		err                   error
	}{
		{column: "salary", key: "hr"},
		{column: "salary", key: "other", warns: true},
		{column: "country", key: "main", err: ErrWouldDecrypt},
		{column: "country", key: "main", released: "country"},
	} {
		source := []EncryptedLeaf{{contract.Path{c.column}, []string{c.key}}}
		warning, err := p.KeepsEncrypted(source, strings.Fields(c.released))
		if (warning != "") != c.warns || !errors.Is(err, c.err) {
			t.Errorf("%+v: got %q, %v", c, warning, err)
		}
	}
}

func TestWhichColumnsCanBePartitions(t *testing.T) {
	whole := protected(t, people)
	for _, names := range []string{"email", "absent", "country country"} {
		if _, err := whole.PartitionedBy(strings.Fields(names)); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("%s: got %v", names, err)
		}
	}
	p := must(whole.PartitionedBy([]string{"country"}))
	if len(p.Partitions) != 1 || len(p.Leaves) != 3 || len(p.Contract.Columns) != 3 {
		t.Errorf("got %+v", p)
	}
	if whole.Leaves[1].Path[0] != "country" || whole.Contract.Columns[1].Name != "country" {
		t.Errorf("the original has become %+v", whole)
	}
}

func TestAQuarantineEncryptsAllThatCameFromTheSource(t *testing.T) {
	q := must(protected(t, people).Quarantine(keys, onDisk))
	got := map[string]string{}
	for _, leaf := range q.Leaves {
		if leaf.Encrypted {
			got[leaf.Path.String()] = leaf.MasterKeyID
		}
	}
	want := map[string]string{"_raw": "main"}
	for column, key := range map[string]string{"id": "main", "country": "main", "email": "main", "salary": "hr"} {
		want[column] = key
		want["_text."+column] = key
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff(map[string]bool{"": true}, q.Withheld); diff != "" {
		t.Error("a raw row spans two master keys:", diff)
	}
}

func TestWhichPoliciesAreTrusted(t *testing.T) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	unsigned := policyOf(`{"sequence": 2, "expires_at": "2029-01-01T00:00:00Z"}`)
	if warning, err := Trust(unsigned, nil, now); err != nil || !strings.Contains(warning, "expired") {
		t.Errorf("with no key, got %q, %v", warning, err)
	}
	for _, p := range []*policy.Policy{nil, unsigned} {
		if _, err := Trust(p, key, now.AddDate(-5, 0, 0)); !errors.Is(err, ports.ErrDenied) {
			t.Errorf("with a key, got %v", err)
		}
	}
	for published, want := range map[string]error{
		`{"sequence": 2}`: nil, `{"sequence": 3}`: ports.ErrDenied, `{`: nil,
	} {
		if _, err := MayReplace([]byte(published), unsigned, nil); !errors.Is(err, want) {
			t.Errorf("replacing %s: got %v", published, err)
		}
	}
}
