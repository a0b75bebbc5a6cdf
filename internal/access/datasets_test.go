package access

import (
	"errors"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/ports"
)

// company tells its entries apart by their caps.
const company = `{"purpose_bindings": {"payroll": "hr"}, "principals": {
	"sales": {"datasets": {
		"s3://lake/": {"sampling_cap": 3},
		"s3://lake/orders": {"sampling_cap": 2, "write": true, "selective_row_filters": ["country = 'DE'"]},
		"s3://lake/orders/vip/": {"sampling_cap": 1},
		"s3://lake/inbox/": {"sampling_cap": 3, "write": true}}},
	"hr": {"write": true, "datasets": {"s3://hr/staff/": {"sampling_cap": 4}, "s3://lake/both/": {}}},
	"nobody": {"datasets": {}},
	"admin": {"sampling_cap": 9}}}`

func locationOf(t *testing.T, uri string) ports.Location {
	t.Helper()
	at, err := ports.ParseLocation(uri, "")
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func grantAt(t *testing.T, uri, held string, r Reader) (Grant, error) {
	t.Helper()
	p, err := policy.Parse([]byte(company))
	if err != nil {
		t.Fatal(err)
	}
	r.Verified = true
	r.Principals = strings.Fields(held)
	r.At = locationOf(t, uri)
	r.WithoutLinks = func(at ports.Location) ports.Location { return at }
	return Authorize(p, r)
}

func TestTheLongestEntryThatFitsApplies(t *testing.T) {
	for _, c := range []struct {
		uri, held string
		most      int64
		mayWrite  bool
	}{
		{"s3://lake", "sales", 3, false},
		{"s3://lake/orders", "sales", 2, true},
		{"s3://lake/orders/", "sales", 2, true},
		{"s3://lake/orders/day=1/a.parquet", "sales", 2, true},
		{"r2://lake/orders/", "sales", 2, true},
		{"HTTPS://host/lake/%6Frders", "sales", 2, true},
		{"s3://lake/orders_eu/", "sales", 3, false},
		{"s3://lake/orders/vip", "sales", 1, false},
		{"s3://hr/staff/", "sales hr nobody", 4, true},
		{"s3://lake/orders/", "sales hr nobody", 2, true},
		{"s3://other/", "sales admin", 9, false},
	} {
		g, err := grantAt(t, c.uri, c.held, Reader{})
		if err != nil {
			t.Errorf("%+v: %v", c, err)
		} else if most, _ := g.Limit(nil); *most != c.most || g.MayWrite() != c.mayWrite {
			t.Errorf("%+v: got a cap of %d, and MayWrite %v", c, *most, g.MayWrite())
		}
	}
}

func TestOnlyARefusalOfALocationNamesIt(t *testing.T) {
	for _, c := range []struct {
		uri, held string
		reader    Reader
		isOutside bool
	}{
		{"s3://lake/", "nobody", Reader{}, true},
		{"s3://lake2/", "sales", Reader{}, true},
		{"s3://hr/", "hr", Reader{}, true},
		{"s3://hr/staff_old/", "hr sales", Reader{}, true},
		{"s3://hr/staff/", "hr sales", Reader{Role: "sales"}, true},
		{"s3://lake/orders/", "hr sales", Reader{Purpose: "payroll"}, true},
		{"s3://lake/orders/country=FR", "sales", Reader{}, true},
		{"s3://lake/orders/Country=FR/a.parquet", "sales", Reader{}, true},
		{"s3://lake/both/", "hr sales", Reader{}, false},
		{"s3://lake/", "stranger", Reader{}, false},
		{"s3://lake/", "sales", Reader{Role: "hr"}, false},
		{"s3://lake/", "sales", Reader{Purpose: "payroll"}, false},
	} {
		_, err := grantAt(t, c.uri, c.held, c.reader)
		if !errors.Is(err, ports.ErrDenied) {
			t.Errorf("%+v: got %v", c, err)
			continue
		}
		isChosen := c.reader.Role != "" || c.reader.Purpose != "" || !strings.Contains(c.held, " ")
		namesIt := strings.Contains(err.Error(), "s3:")
		if errors.Is(err, ErrOutside) != c.isOutside || namesIt != (c.isOutside && isChosen) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAParentCoversOnlyFilesWithItsRules(t *testing.T) {
	g, err := grantAt(t, "s3://lake/", "sales", Reader{})
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]error{
		"s3://lake/a": nil, "s3://lake/inbox/a": nil, "s3://lake/orders_eu/a": nil,
		"s3://lake/orders/a": ErrOutside, "s3://lake/orders/vip/a": ErrOutside, "s3://hr/staff/a": ErrOutside,
	} {
		if err := g.Covers(locationOf(t, file)); !errors.Is(err, want) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}
