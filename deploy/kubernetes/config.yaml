# The config for cronjob.yaml or deployment.yaml. Its secrets come from a Secret named downpour.
apiVersion: v1
kind: ConfigMap
metadata:
  name: downpour
data:
  downpour.toml: |
    [salesforce]
    url = "https://acme.my.salesforce.com"
    client_id = { env = "SF_CLIENT_ID" }
    client_secret = { env = "SF_CLIENT_SECRET" }

    # A pod's own files go with the pod, so this is a bucket or a database.
    [destination]
    url = "s3://acme-lake/salesforce"

    [select]
    objects = ["Account", "Contact", "Opportunity*", "*__c"]

    # For deployment.yaml.
    [service]
    token = { env = "DOWNPOUR_TOKEN" }
    hosts = ["downpour"]
