package access

import (
	"fmt"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
)

func TestPartialMasksOfTwoFilesGiveRedact(t *testing.T) {
	g := grantOf(`{"tag_masks": {"card": "LAST4", "mail": "EMAIL_DOMAIN"}}`, false)
	tagged := func(tags ...string) File {
		return File{Signed: true, Leaves: []Leaf{{Path: contract.Path{"country"}, Tags: tags}}}
	}
	for want, files := range map[string][]File{
		"LAST4":  {tagged("card"), tagged()},
		"REDACT": {tagged("card"), tagged("mail")},
	} {
		if got := must(viewOf(g, Query{}, files...)).MaskNames()["country"]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAMaskThatShowsSomethingFetchesItsColumn(t *testing.T) {
	email := contract.Path{"email"}
	for mask, want := range map[string]bool{"LAST4": true, "EMAIL_DOMAIN": true, "YEAR": false, "NULL": false} {
		g := grantOf(`{"column_masks": {"email": "`+mask+`"}}`, false)
		v := must(viewOf(g, Query{}, peopleFile(t)))
		if v.Needs(email) != want || !v.HidesStatistics(email, false) {
			t.Errorf("%s: fetched %t, statistics hidden %t", mask, v.Needs(email), v.HidesStatistics(email, false))
		}
	}
}

func TestAQuarantinesTextsShowNoMoreThanItsColumns(t *testing.T) {
	q := must(protected(t, people).Quarantine(keys, onDisk))
	f := File{Signed: true}
	for _, l := range q.Leaves {
		f.Leaves = append(f.Leaves, Leaf{Path: l.Path, Tags: l.Tags, Encrypted: l.Encrypted})
	}
	for principal, want := range map[string]string{ // for email, _text.email, _text.id and _raw
		`{"tag_masks": {"*": "PLAINTEXT"}}`:                          `["" "" "" ""]`,
		`{"tag_masks": {"*": "PLAINTEXT", "pii": "EMAIL_DOMAIN"}}`:   `["EMAIL_DOMAIN" "REDACT" "" "REDACT"]`,
		`{"tag_masks": {"*": "PLAINTEXT", "pii": "NULL"}}`:           `["NULL" "NULL" "" "NULL"]`,
		`{"tag_masks": {"*": "YEAR", "pii": "PLAINTEXT"}}`:           `["" "" "REDACT" "REDACT"]`,
		`{"tag_masks": {"pii": "PLAINTEXT"}}`:                        `["" "" "REDACT" "REDACT"]`,
		`{"column_masks": {"*": "PLAINTEXT", "email": "LAST4"}}`:     `["LAST4" "REDACT" "REDACT" "REDACT"]`,
		`{"column_masks": {"_raw": "PLAINTEXT", "email": "REDACT"}}`: `["REDACT" "REDACT" "REDACT" ""]`,
	} {
		s := NewSurvey(grantOf(principal, false))
		s.Add("f", f, q.Contract.Columns, 1)
		masks := must(s.View(Query{})).MaskNames()
		got := fmt.Sprintf("%q", []string{masks["email"], masks["_text.email"], masks["_text.id"], masks["_raw"]})
		if got != want {
			t.Errorf("%s: got %s, want %s", principal, got, want)
		}
	}
}
