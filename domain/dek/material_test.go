package dek

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holonomy-go/holonomy/ports"
)

// PyArrow 25 wrote these, through a KMS client that only encodes in base64.
const (
	pyarrowColumn = `{"keyMaterialType":"PKMT1","internalStorage":true,"isFooterKey":false,"masterKeyID":"col","wrappedDEK":"os/+i/4BIJ0kHLc34oriFgEf01usUogc/meRKSJeaYtktk6aR0xBVQBudppsEDKxC1p7qVo0iHpQNmz8","doubleWrapping":true,"keyEncryptionKeyID":"FRY6OtnK64VROEyundS4hQ==","wrappedKEK":"0BdTAXbLEAxb+Hf0F+/pWw=="}`
	pyarrowFooter = `{"keyMaterialType":"PKMT1","internalStorage":true,"isFooterKey":true,"kmsInstanceID":"DEFAULT","kmsInstanceURL":"DEFAULT","masterKeyID":"foot","wrappedDEK":"vOlhiGarEVVf4CHdbpzJl1nR6wKoKIq6Gvn/6BpNXDIDYOmBizJ/JKVsFdyOgLAbphfWT1IjomhLOfjb","doubleWrapping":true,"keyEncryptionKeyID":"hyUBTVg+rKb7c6soLgMC+Q==","wrappedKEK":"CYAdXsK3AVA7dkLeoI5NHQ=="}`
	pyarrowSingle = `{"keyMaterialType":"PKMT1","internalStorage":true,"isFooterKey":false,"masterKeyID":"col","wrappedDEK":"s1f9tMXlQWK+yIbFzxts/w==","doubleWrapping":false}`
)

func TestOpensPyArrowMaterial(t *testing.T) {
	f := setup(t, Options{})
	for range 2 {
		for metadata, size := range map[string]int{pyarrowColumn: 32, pyarrowFooter: 32, pyarrowSingle: 16} {
			key := f.open([]byte(metadata))
			if len(key) != size || wiped(key) {
				t.Errorf("got a key of %d bytes from %s", len(key), metadata)
			}
			clear(key)
		}
	}
	f.wantCalls(0, 3)
	if id, err := MasterKeyID([]byte(pyarrowFooter)); id != "foot" || err != nil {
		t.Errorf("MasterKeyID = %q, %v", id, err)
	}
}

func TestWritesWhatPyArrowWrites(t *testing.T) {
	f := setup(t, Options{})
	wrappedKEK := regexp.MustCompile(`"wrappedKEK":"[^"]+"`)
	sized := regexp.MustCompile(`"[\w+/]{80}"|"[\w+/]{22}=="`)
	shape := func(s string) string { return sized.ReplaceAllString(wrappedKEK.ReplaceAllString(s, "KEK"), "_") }
	for want, req := range map[string]Request{
		pyarrowColumn: {MasterKeyID: "col", Column: "a"},
		pyarrowFooter: {MasterKeyID: "foot", Footer: true},
	} {
		if got := string(f.issue(req).Metadata); shape(got) != shape(want) {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestDamagedMaterial(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(pyarrowColumn, old, with, 1) }
	for _, metadata := range []string{
		pyarrowColumn[:100], edit("keyMaterialType", "x"), edit("PKMT1", "PKMU1"),
		edit("internalStorage", "x"), edit(`"col"`, `""`), edit(`"col"`, "7"),
		edit("os/+", "os/A"), edit("os/+", "!"), edit("FRY6", "FRY7"), edit("FRY6", "!"), edit("0BdT", "0BdU"),
		edit("0BdT", ""), edit("wrappedKEK", "x"), edit(`"wrappedDEK":"`, `"wrappedDEK":"AAAA","x":"`),
		edit("0BdT", "holonomy:w1:a:b:c:0BdT"), edit("0BdT", "holonomy:v1:0BdT"),
		edit("0BdT", "holonomy:v1:%:b:c:0BdT"),
		strings.Replace(pyarrowSingle, "s1f9", "AAAAs1f9", 1),
	} {
		if key, err := setup(t, Options{}).Open(t.Context(), []byte(metadata)); key != nil || !errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%s: got %v", metadata, err)
		}
	}
	_, err := MasterKeyID([]byte(`{"keyMaterialType":"PKMT1","internalStorage":false,"keyReference":"k0"}`))
	if !errors.Is(err, ports.ErrDenied) || !strings.Contains(err.Error(), "separate file") {
		t.Errorf("external material: got %v", err)
	}
}

func TestMaterialOfAnotherShapeIsNotDamage(t *testing.T) {
	for metadata, want := range map[string]string{
		"":                  "Parquet key tools",
		"SECRET":            "Parquet key tools",
		"null":              "Parquet key tools",
		"\x01\xff":          "Parquet key tools",
		`{"key": "SECRET"}`: "Parquet key tools",
		`{"keyMaterialType": "PKMT2", "masterKeyID": 7}`:              "later version",
		strings.Replace(pyarrowColumn, "0BdT", "holonomy:v2:0BdT", 1): "upgrade",
	} {
		_, err := setup(t, Options{}).Open(t.Context(), []byte(metadata))
		if !errors.Is(err, ports.ErrDenied) || errors.Is(err, ports.ErrCorrupt) {
			t.Errorf("%q: got %v", metadata, err)
		} else if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: the message is %q", metadata, err)
		}
	}
}

func TestWrappedForms(t *testing.T) {
	key, c := random(24), ports.KeyContext{Identity: "ana@x.org", Purpose: "a: b"}
	bound, unbound := setup(t, Options{}), setup(t, Options{Unbound: true})
	for f, want := range map[*fixture]string{
		bound:   "holonomy:v1:ana%40x.org:a%3A+b::" + base64.StdEncoding.EncodeToString(append(bytes.Clone(key), c.Bytes()...)),
		unbound: base64.StdEncoding.EncodeToString(key),
	} {
		if got, err := f.Wrap(t.Context(), "k", key, c); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
		for _, reader := range []*fixture{bound, unbound, bound, unbound} {
			if got, err := reader.Unwrap(t.Context(), "k", want); err != nil || !bytes.Equal(got, key) {
				t.Errorf("unwrapping %q: %v", want, err)
			}
		}
	}
	bound.wantCalls(1, 4)

	for id, size := range map[string]int{"short": 15, "long": 33, "": 32, "\xff": 32} {
		if _, err := bound.Wrap(t.Context(), id, random(size), c); !errors.Is(err, ports.ErrInvalid) {
			t.Errorf("%d bytes under %q: got %v", size, id, err)
		}
	}
}

type fixedKMS struct {
	ports.KMS
	ciphertext string
}

func (k fixedKMS) Wrap(context.Context, string, []byte, ports.KeyContext) (string, error) {
	return k.ciphertext, nil
}

func TestACiphertextThatCannotBeStoredIsRefused(t *testing.T) {
	for _, ciphertext := range []string{"", "\xff\xfe", "holonomy:x"} {
		f := setup(t, Options{Unbound: true})
		f.Keyring.kms = fixedKMS{ciphertext: ciphertext}
		if _, err := f.Issue(t.Context(), email); !errors.Is(err, ports.ErrUnavailable) {
			t.Errorf("%q: got %v", ciphertext, err)
		}
	}
}

func FuzzOpen(f *testing.F) {
	f.Add([]byte(pyarrowFooter))
	f.Add([]byte(pyarrowSingle))
	f.Add([]byte(strings.Replace(pyarrowColumn, "0BdT", "holonomy:v1::::0BdT", 1)))
	f.Fuzz(func(t *testing.T, metadata []byte) {
		key, err := setup(t, Options{}).Open(t.Context(), metadata)
		if err == nil && checkSize(key) != nil || err != nil && !errors.Is(err, ports.ErrCorrupt) && !errors.Is(err, ports.ErrDenied) {
			t.Errorf("got %d bytes and %v", len(key), err)
		}
	})
}

func FuzzContextRoundTrip(f *testing.F) {
	f.Add("a:b", "100% +", `"<é>"`)
	f.Add("\xff", "", "")
	f.Fuzz(func(t *testing.T, identity, purpose, dataset string) {
		r, req := setup(t, Options{}), email
		req.Context = ports.KeyContext{Identity: identity, Purpose: purpose, Dataset: dataset}
		if !utf8.ValidString(identity + " " + purpose + " " + dataset) {
			if _, err := r.Issue(t.Context(), req); !errors.Is(err, ports.ErrInvalid) {
				t.Errorf("got %v", err)
			}
		} else if key := r.issue(req); !bytes.Equal(r.open(key.Metadata), key.Bytes) {
			t.Error("another key came back")
		}
	})
}
