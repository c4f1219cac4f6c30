package owner_test

import (
	"context"
	"fmt"
	"log"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/pkg/owner"
)

// A namespaced Database owns a ClusterRole, which no owner reference could express.
func Example() {
	databases := schema.GroupKind{Group: "example.com", Kind: "Database"}
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "shop-orders-reader"}}
	if err := owner.Set(role, owner.Owner{Type: databases, Namespace: "shop", Name: "orders"}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(owner.Set(role, owner.Owner{Type: databases, Namespace: "blog", Name: "posts"}))

	woken := make(chan cache.ObjectName, 1)
	factory := informers.NewSharedInformerFactory(fake.NewClientset(role), 0)
	handler := owner.Handler(databases, func(key cache.ObjectName) { woken <- key })
	if _, err := factory.Rbac().V1().ClusterRoles().Informer().AddEventHandler(handler); err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	factory.Start(ctx.Done())
	fmt.Println("sync", <-woken)

	// Output:
	// shop-orders-reader is already owned by Database.example.com shop/orders
	// sync shop/orders
}
