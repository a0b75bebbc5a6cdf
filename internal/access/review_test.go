package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// contractOf takes string columns, each as its name and any other properties: `email "tags": ["pii"]`.
func contractOf(columns ...string) *contract.Contract {
	var texts []string
	for _, column := range columns {
		name, properties, _ := strings.Cut(column, " ")
		text := fmt.Sprintf(`"name": %q, "type": "string", %s`, name, properties)
		texts = append(texts, "{"+strings.TrimSuffix(text, ", ")+"}")
	}
	return must(contract.Parse([]byte(`{"name": "c", "columns": [` + strings.Join(texts, ",") + `]}`)))
}

// keysOf gives the key of each leaf, or "-", and then the footer's.
func keysOf(p Protection) string {
	var ids []string
	for _, leaf := range p.Leaves {
		ids = append(ids, map[bool]string{false: "-", true: leaf.MasterKeyID}[leaf.Encrypted])
	}
	return strings.TrimSpace(strings.Join(ids, " ") + " / " + p.FooterKeyID)
}

func findingsOf(v *Review) string {
	var texts []string
	for _, f := range v.Findings {
		texts = append(texts, strings.TrimSpace(f.Kind+" "+f.Column))
	}
	return strings.Join(texts, ", ")
}

func TestReview(t *testing.T) {
	const tagged, keyed = `email "tags": ["pii"]`, `email "key_id": "mail"`
	stored := func(columns ...string) Stored { return Stored{Protection: protected(t, contractOf(columns...))} }
	foreign := stored("id", "email")
	foreign.Contract = &contract.Contract{Columns: foreign.Contract.Columns}
	partitioned := stored("id")
	partitioned.Directories = []string{"year", "email"}
	labelled := partitioned
	labelled.Partitions = contractOf(`year "tags": ["dates"]`).Columns
	byTag := policyOf(`{"encryption": {"keys": {"pii": "people"}, "required_tags": ["dates"]}}`)
	later := KeySettings{KeyID: "later", FooterKeyID: "later"}

	for name, c := range map[string]struct {
		file           Stored
		rules          Rules
		findings, keys string
	}{
		"an open file":        {stored("id"), Rules{Contract: contractOf("id")}, "", "- /"},
		"a file that is done": {stored("id", tagged), Rules{Contract: contractOf("id", tagged)}, "", "- main / footer"},
		"a new tag": {
			foreign, Rules{Contract: contractOf("id", tagged)}, "plaintext email", "- main / footer",
		},
		"a name in another letter case": {
			stored("ID", "EMAIL"), Rules{Contract: contractOf("id", keyed)}, "plaintext EMAIL", "- mail / footer",
		},
		"no contract":         {foreign, Rules{}, "no_contract", "- - /"},
		"an unknown column":   {foreign, Rules{Contract: contractOf("id")}, "unknown_column email", "- - /"},
		"an unknown secret":   {stored("id", keyed), Rules{Contract: contractOf("id")}, "", "- mail / footer"},
		"a tag that has gone": {stored(keyed), Rules{Contract: contractOf("email")}, "", "mail / footer"},
		"a contract's new key": {
			stored(tagged), Rules{Contract: contractOf(keyed)}, "wrong_key email", "mail / footer",
		},
		"a policy's key, by the file's own tag": {
			stored(tagged), Rules{Policy: byTag}, "wrong_key email", "people / footer",
		},
		"a policy's key over a contract's": {
			stored("email"), Rules{Policy: byTag, Contract: contractOf(tagged + `, "key_id": "mail"`)},
			"plaintext email", "people / footer",
		},
		"a policy's key, for a column with a note's name": {
			stored(`_raw "tags": ["pii"]`), Rules{Policy: byTag}, "wrong_key _raw", "people / footer",
		},
		"a new default key": {
			stored(tagged, "pay"), Rules{Keys: later, Contract: contractOf(tagged, `pay "encrypt": true`)},
			"plaintext pay", "main later / footer",
		},
		"a retired column key": {
			stored(keyed, `pay "encrypt": true`), Rules{NewKeys: map[string]string{"mail": "next"}},
			"wrong_key email", "next main / footer",
		},
		"a retired key that the contract still names": {
			stored("email"), Rules{Contract: contractOf(keyed), NewKeys: map[string]string{"mail": "next"}},
			"plaintext email", "next / footer",
		},
		"a retired footer key": {
			stored(keyed), Rules{NewKeys: map[string]string{"footer": "next"}}, "wrong_key", "mail / next",
		},
		"none of the contract's secrets": {
			stored("id"), Rules{Contract: contractOf("id", tagged)}, "unprotected_footer", "- / footer",
		},
		"a footer that is to be hidden": {
			stored(keyed), Rules{Keys: KeySettings{EncryptFooter: true}}, "unprotected_footer", "mail / footer",
		},
		"an open file, where footers are hidden": {
			stored("id"), Rules{Keys: KeySettings{EncryptFooter: true}}, "", "- /",
		},
		"a secret in the path": {
			partitioned, Rules{Contract: contractOf("id", tagged)},
			"unprotected_footer, sensitive_partition email", "- / footer",
		},
		"a secret in the path, by the file's own tag": {
			labelled, Rules{Policy: byTag}, "sensitive_partition year", "- /",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.rules.Keys == (KeySettings{}) {
				c.rules.Keys = keys
			}
			v := must(c.rules.Review(c.file))
			if findingsOf(v) != c.findings || keysOf(v.Wanted) != c.keys {
				t.Errorf("got %q and the keys %q, want %q and %q", findingsOf(v), keysOf(v.Wanted), c.findings, c.keys)
			}
			again := must(c.rules.Review(Stored{v.Wanted, c.file.Directories}))
			if slices.ContainsFunc(again.Findings, Finding.IsMendedByRewriting) {
				t.Errorf("the wanted file has %q", findingsOf(again))
			}
		})
	}
}

func TestOnlyAPlaintextColumnIsSaidToStayPlaintext(t *testing.T) {
	file := protected(t, contractOf(`email "tags": ["restricted"], "encrypt": true`, `city "tags": ["pi"]`))
	v := must(Rules{Keys: keys}.Review(Stored{Protection: file}))
	if len(v.Warnings) != 1 || !strings.Contains(v.Warnings[0], `plaintext: "city" (pi);`) {
		t.Errorf("got %q", v.Warnings)
	}
}

func TestAQuarantinesNotesFollowTheirColumn(t *testing.T) {
	bad := must(protected(t, contractOf("id", "email")).Quarantine(keys, onDisk))
	rules := Rules{Keys: keys, Contract: contractOf("id", `email "key_id": "mail"`)}
	v := must(rules.Review(Stored{Protection: bad.Protection}))
	if got := findingsOf(v); got != "wrong_key email, wrong_key _text.email, wrong_key _raw" {
		t.Errorf("got %q", got)
	}
	if got := keysOf(v.Wanted); got != "main mail - - - - main mail mail / footer" {
		t.Errorf("got %q", got)
	}
}

func TestAReviewKnowsWhichRetiredKeysAreStillNamed(t *testing.T) {
	rules := Rules{
		Keys: keys, Policy: policyOf(`{"encryption": {"keys": {"pii": "people"}}}`),
		NewKeys: map[string]string{"people": "next", "main": "next", "hr": "next"},
	}
	v := must(rules.Review(Stored{Protection: protected(t, people)}))
	if !slices.Equal(v.StillNamed, []string{"main", "people"}) {
		t.Errorf("got %q", v.StillNamed)
	}
}

func TestAWantedFileNeedsKeysThatLast(t *testing.T) {
	check := func(settings KeySettings, at ports.Location) error {
		rules := Rules{Keys: settings, Contract: contractOf(`email "tags": ["pii"]`)}
		return must(rules.Review(Stored{Protection: protected(t, contractOf("email"))})).Check(at)
	}
	implicit := KeySettings{KeyID: "k", FooterKeyID: "k", LocalTargetsOnly: true}
	if err := errors.Join(check(keys, remote), check(implicit, onDisk)); err != nil {
		t.Error(err)
	}
	for _, settings := range []KeySettings{{KeyID: "k"}, {FooterKeyID: "k"}, implicit} {
		if err := check(settings, remote); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("%+v gave %v", settings, err)
		}
	}
}

func TestCheckNewKeys(t *testing.T) {
	if err := CheckNewKeys(map[string]string{"a": "c", "b": "c"}); err != nil {
		t.Error(err)
	}
	for _, newKeys := range []map[string]string{{"a": "a"}, {"a": "b", "b": "c"}, {"a": ""}, {"": "a"}} {
		if err := CheckNewKeys(newKeys); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("%v gave %v", newKeys, err)
		}
	}
}
