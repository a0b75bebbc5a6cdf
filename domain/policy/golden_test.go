package policy

import (
	"encoding/hex"
	"os"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/ports"
)

// The policy has the keys and the masks that the first release lacks. Never rewrite it.
func TestTheGoldenPolicyWithDatasets(t *testing.T) {
	key, _ := hex.DecodeString("eb1731ea2f9577fd4e65b6688eb0b6406eb427196f2173489c75415c4696e9a3")
	golden, err := os.ReadFile("testdata/datasets.json")
	if err != nil {
		t.Fatal(err)
	}
	p := mustParse(t, string(golden))
	if err := p.Verify(key, time.Unix(1.8e9, 0)); err != nil {
		t.Error(err)
	}
	analyst := p.principals["analyst"]
	orders := analyst.Datasets[ports.Location{Scheme: "s3", Host: "lake", Path: "/orders/"}]
	if orders == nil || len(orders.Global) != 1 || orders.Write || !analyst.Write {
		t.Fatalf("got %+v, and for the orders %+v", analyst, orders)
	}
	for name, want := range map[string]Mask{"card": Last4, "email": EmailDomain, "born": Year, "other": Null} {
		if got := orders.Mask(contract.Leaf{Path: contract.Path{name}, Tags: []string{"pii"}}, true); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
