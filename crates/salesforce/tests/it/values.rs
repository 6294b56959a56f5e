use downpour_salesforce::*;

use crate::mock::*;

#[test]
fn a_query_renders_every_clause() {
    let id = RecordId::parse("001i000002C8QTIAA3").unwrap();
    let at = "2026-01-31T11:00:00.999+01:00".parse().unwrap();
    let query = Query {
        fields: vec![field("Id"), field("Name")],
        filter: vec![
            Condition::Compare(field("SystemModstamp"), Op::Ge, Literal::Instant(at)),
            Condition::Any(vec![
                Condition::Compare(field("IsDeleted"), Op::Eq, Literal::Bool(true)),
                Condition::Compare(field("ParentId"), Op::Ne, Literal::Null),
            ]),
            Condition::In(field("Id"), vec![Literal::Id(id), Literal::Id(id)]),
        ],
        order_by: Some(field("Id")),
        limit: Some(5),
        ..accounts()
    };
    let from = "FROM Account WHERE SystemModstamp >= 2026-01-31T10:00:00Z \
                AND (IsDeleted = true OR ParentId != null) \
                AND Id IN ('001i000002C8QTIAA3','001i000002C8QTIAA3')";
    assert_eq!(
        query.soql(),
        format!("SELECT Id,Name {from} ORDER BY Id LIMIT 5")
    );
    assert_eq!(query.count_soql(), format!("SELECT COUNT() {from} LIMIT 5"));
}

#[test]
fn an_empty_choice_matches_no_row() {
    for empty in [Condition::In(field("Name"), vec![]), Condition::Any(vec![])] {
        let query = Query {
            filter: vec![empty],
            ..accounts()
        };
        assert_eq!(query.soql(), "SELECT Id FROM Account WHERE Id = null");
    }
}

#[test]
fn text_in_a_query_stays_text() {
    let text = Literal::Text("O'Neil \"é\" 5%_\r\n\t\0\\".into());
    assert_eq!(text.to_string(), r#"'O\'Neil \"é\" 5%_\r\n\t\u0000\\'"#);
}

#[test]
fn only_identifiers_are_names() {
    assert_eq!(object("ns__Order_2__c").as_str(), "ns__Order_2__c");
    for bad in ["", "Account Name", "2nd", "Owner.Name", "a/b", "Köln", "x'"] {
        assert_eq!(ObjectName::new(bad).unwrap_err().kind(), ErrorKind::Config);
        assert!(serde_json::from_value::<FieldName>(bad.into()).is_err());
    }
    assert_eq!(serde_json::to_string(&field("Id")).unwrap(), "\"Id\"");
}

#[test]
fn a_short_id_gets_the_suffix_that_the_org_gives_it() {
    for id in [
        "001i000002C8QTIAA3",
        "a01KA000000MRoRYAW",
        "00P0Y000000hUviUAE",
    ] {
        assert_eq!(RecordId::parse(&id[..15]).unwrap().as_str(), id);
    }
}

#[test]
fn ids_order_by_bytes_and_round_trip() {
    let id = |last| RecordId::parse(&format!("00100000000000{last}")).unwrap();
    assert!(id('9') < id('A') && id('Z') < id('a'));
    let json = serde_json::to_string(&id('a')).unwrap();
    assert_eq!(json, "\"00100000000000aAAA\"");
    assert_eq!(serde_json::from_str::<RecordId>(&json).unwrap(), id('a'));
    for bad in ["", "0010000000000001", "00100000000000'", "0010000000000é"] {
        assert!(RecordId::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_login_url_as_people_paste_it_is_reduced_to_its_origin() {
    for typed in [
        "https://acme.my.salesforce.com/",
        "\u{feff} HTTPS://Acme.My.Salesforce.com:443\r\n",
        "https://acme.my.salesforce.com/services/oauth2/token?x=1",
    ] {
        assert_eq!(LoginUrl::parse(typed).unwrap().as_str(), HOST);
    }
    for local in [
        "http://127.0.0.1:8080",
        "http://localhost:1",
        "http://[::1]:9",
    ] {
        assert_eq!(LoginUrl::parse(local).unwrap().as_str(), local);
    }
}

#[test]
fn a_wrong_login_url_is_explained_without_quoting_secrets() {
    for (typed, expected) in [
        ("acme.my.salesforce.com", "does not start with https://"),
        ("http://acme.my.salesforce.com", "loopback only"),
        ("http://localhost.example.com", "loopback only"),
        ("https://", "not valid"),
        (
            "https://me:hunter2@acme.my.salesforce.com",
            "user name or password",
        ),
        (
            "force://app::hunter2@acme.my.salesforce.com",
            "sfdx_auth_url",
        ),
        (
            "https://acme--uat.sandbox.lightning.force.com/lightning/page/home",
            "use https://acme--uat.sandbox.my.salesforce.com",
        ),
    ] {
        let text = printed(&LoginUrl::parse(typed).unwrap_err());
        assert!(
            text.contains(expected) && !text.contains("hunter2"),
            "{text}"
        );
    }
}

#[test]
fn api_versions_are_read_in_their_usual_spellings() {
    for typed in ["62.0", "62", "v62.0"] {
        assert_eq!(ApiVersion::parse(typed).unwrap().to_string(), "62.0");
    }
    assert!(ApiVersion::parse("62.5").is_err());
}

#[test]
fn a_job_reference_has_a_stable_stored_form() {
    let stored = r#"{"id":"750000000000001AAA","api_version":"68.0"}"#;
    assert_eq!(serde_json::to_string(&job_ref()).unwrap(), stored);
    assert_eq!(serde_json::from_str::<JobRef>(stored).unwrap(), job_ref());
}

#[test]
fn settings_print_no_secret() {
    assert!(!format!("{:?}", settings()).contains("hush"));
}
