package contract_test

import (
	"os"
	"slices"
	"testing"

	"github.com/holonomy-go/holonomy/domain/contract"
)

// The contract is as a registry holds it, with the keys that the first release lacks. Never rewrite it.
func TestTheGoldenContract(t *testing.T) {
	golden, err := os.ReadFile("testdata/primary_key.json")
	if err != nil {
		t.Fatal(err)
	}
	c, err := contract.Parse(golden)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(c.PrimaryKey, []string{"order_id", "line"}) || c.MinRows != 1 || !c.Columns[0].Lookup {
		t.Errorf("got %+v", c)
	}
	if email := c.Columns[2]; !email.Unique || email.MinLength != 3 || email.MaxLength != 20 {
		t.Errorf("got %+v", email)
	}
}
