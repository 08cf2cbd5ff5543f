schema: olm.package
name: tugboat
defaultChannel: stable
---
schema: olm.channel
package: tugboat
name: stable
entries:
- name: tugboat.v1.0.0
- name: tugboat.v1.1.0
  replaces: tugboat.v1.0.0
---
schema: olm.deprecations
package: tugboat
entries:
- reference:
    schema: olm.bundle
    name: tugboat.v1.0.0
  message: 1.0.0 drifts off course. Upgrade to 1.1.0.
---
schema: com.example.support
package: tugboat
hours: 9 to 5
